// Peers of `group.stats.1m`, which keep each key's count, sum and sum of squares: CUB's sort with
// a reduce-by-key, atomics beside a cuco set, and chained buckets with a lock each.
#include <cuco/static_set.cuh>
#include <cuda/atomic>

#include "group.cuh"

namespace {

constexpr u32 GROUPS = 1 << 20;

// Exits unless the `size` records have the statistics of `rows`. `key(i)` and `total(i, power)`
// read record `i`; one that is not in use has totals of zero.
template <class Key, class Total>
void check_totals(const Input& rows, u32 size, Key key, Total total) {
    if (total_of(size, [=] __device__(u32 i) -> u64 { return total(i, 0) != 0; }) != GROUPS) {
        fail("wrong number of groups");
    }
    for (int power = 0; power < 3; ++power) {
        const u64 found =
            total_of(size, [=] __device__(u32 i) -> u64 { return (scatter(u64{key(i)}) | 1) * total(i, power); });
        if (found != checksum(rows.keys.data(), rows.values.data(), ROWS, power)) fail("wrong totals");
    }
}

template <int POWER>
struct Raise {
    __host__ __device__ u64 operator()(u32 value) const { return POWER == 1 ? value : u64{value} * value; }
};

// CUB is tuned for plain numbers, so a pass for each measure takes half as long as one for all three.
void by_sorting(const Input& rows, Fastest& fastest) {
    Sorter<u32> sorter(rows, rows.values.data());
    Buffer<u32> counts(GROUPS);
    Buffer<u64> sums(GROUPS), squares(GROUPS);
    const Timing timing = sorter.time([&] {
        sorter.count_runs(counts.data());
        sorter.reduce_by_key(sorter.sorted(Raise<1>{}), sums.data(), cuda::std::plus<>{});
        sorter.reduce_by_key(sorter.sorted(Raise<2>{}), squares.data(), cuda::std::plus<>{});
    });
    check_totals(
        rows, sorter.found(), [keys = sorter.keys()] __device__(u32 i) { return keys[i]; },
        [counts = counts.data(), sums = sums.data(), squares = squares.data()] __device__(u32 i, int power) -> u64 {
            return power == 0 ? counts[i] : power == 1 ? sums[i] : squares[i];
        });
    fastest.offer(timing, BY_KEY + ", a pass for each measure, 32-bit counts");
}

// One sector for each slot of the set.
struct alignas(32) Record {
    unsigned long long totals[3];
};

template <class Ref>
__global__ void set_kernel(Ref set, const u32* slots, const u32* __restrict__ keys,
                           const u32* __restrict__ values, Record* records) {
    const u32 row = thread_index();
    if (row >= ROWS) return;
    const unsigned long long value = values[row];
    Record& record = records[&*set.insert_and_find(keys[row]).first - slots];
    atomicAdd(&record.totals[0], 1);
    atomicAdd(&record.totals[1], value);
    atomicAdd(&record.totals[2], value * value);
}

template <int BUCKET>
void by_set(const Input& rows, Fastest& fastest) {
    cuco::static_set<u32, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<u32>,
                     cuco::linear_probing<1, cuco::default_hash_function<u32>>, cuco::cuda_allocator<u32>,
                     cuco::storage<BUCKET>>
        set(2 * GROUPS, cuco::empty_key<u32>{0});
    const Claim table(set.capacity() * sizeof(u32));
    Buffer<Record> records(set.capacity());
    const auto ref = set.ref(cuco::insert_and_find);
    const u32* slots = ref.storage_ref().data();
    const Timing timing = measure([&] { set.clear(), records.fill_bytes(0); }, [&] {
        set_kernel<<<blocks_for(ROWS, 256), 256>>>(ref, slots, rows.keys.data(), rows.values.data(), records.data());
    }, 5);
    check_totals(rows, set.capacity(), [slots] __device__(u32 i) { return slots[i]; },
                 [all = records.data()] __device__(u32 i, int power) -> u64 { return all[i].totals[power]; });
    fastest.offer(timing, CUCO + " static_set, bucket " + std::to_string(BUCKET) + ", and atomics on each slot's record");
}

struct alignas(8) Bucket {
    u32 lock, head;
};

struct alignas(32) Node {
    u32 key, next;
    u64 totals[3];
};

// Node 0 ends a chain, so zeros are an empty table.
__global__ void chain_kernel(const u32* __restrict__ keys, const u32* __restrict__ values, Bucket* buckets,
                             u32 mask, Node* nodes, u32* used) {
    const u32 row = thread_index();
    if (row >= ROWS) return;
    const u32 key = keys[row];
    const u64 value = values[row];
    Bucket& bucket = buckets[scatter(key) & mask];
    cuda::atomic_ref<u32, cuda::thread_scope_device> lock(bucket.lock);
    while (lock.exchange(1, cuda::memory_order_acquire)) {}
    u32 at = bucket.head;
    while (at && nodes[at].key != key) at = nodes[at].next;
    if (at) {
        Node node = nodes[at];
        node.totals[0] += 1, node.totals[1] += value, node.totals[2] += value * value;
        nodes[at] = node;
    } else {
        at = atomicAdd(used, 1) + 1;
        nodes[at] = {key, bucket.head, {1, value, value * value}};
        bucket.head = at;
    }
    lock.store(0, cuda::memory_order_release);
}

void by_chains(const Input& rows, Fastest& fastest) {
    Buffer<Node> nodes(GROUPS + 1);
    Buffer<u32> used(1);
    const Node* first = nodes.data() + 1;
    for (u32 size : {GROUPS, 2 * GROUPS, 4 * GROUPS}) {
        Buffer<Bucket> buckets(size);
        for (u32 block : {128, 512}) {
            const Timing timing = measure([&] { buckets.fill_bytes(0), used.fill_bytes(0); }, [&] {
                chain_kernel<<<blocks_for(ROWS, block), block>>>(rows.keys.data(), rows.values.data(), buckets.data(),
                                                                 size - 1, nodes.data(), used.data());
            }, 5);
            check_totals(rows, used.to_host()[0], [first] __device__(u32 i) { return first[i].key; },
                         [first] __device__(u32 i, int power) -> u64 { return first[i].totals[power]; });
            fastest.offer(timing, "chained buckets with a lock each, " + std::to_string(size) + " buckets, block " +
                                      std::to_string(block));
        }
    }
}

void stats_case(Fastest& fastest) {
    Input rows{ROWS, GROUPS};
    rows.generate(Input::shuffled);
    by_sorting(rows, fastest);
    by_set<1>(rows, fastest);
    by_set<4>(rows, fastest);
    by_chains(rows, fastest);
}

}  // namespace

int main(int argc, char** argv) try {
    run_cases(argc, argv, {{"group.stats.1m", stats_case}});
} catch (const std::exception& error) {
    fail(error.what());
}
