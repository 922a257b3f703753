// Peers of `group.*`: cuco's `insert_or_apply`, and chained buckets with a lock each.
// A point of the sweep is named PATTERN/ROWS/GROUPS.
#include <cuco/static_map.cuh>
#include <cuco/utility/reduction_functors.cuh>
#include <cuda/atomic>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/transform_reduce.h>

#include <cmath>

#include "common.cuh"

namespace {

constexpr u32 ROWS = 100'000'000;
constexpr u32 NONE = ~u32{0};

// The same rows as in kernels/src/group/mod.rs. No key is zero, which is cuco's empty key.
struct Rows {
    enum Pattern { shuffled, sorted, strided, zipf };

    u32 size, groups;
    Buffer<u32> keys{size}, values{size};

    void generate(Pattern pattern) {
        std::vector<double> shares(pattern == zipf ? groups : 1);
        double total = 0;
        for (u32 group = 0; group < shares.size(); ++group) shares[group] = total += std::pow(group + 1.0, -1.2);
        std::vector<u64> ends;
        for (double share : shares) ends.push_back(share / total * 0x1p53);
        Buffer<u64> device_ends(ends.size());
        CUDA_CHECK(cudaMemcpy(device_ends.data(), ends.data(), 8 * ends.size(), cudaMemcpyHostToDevice));

        keys.generate([pattern, size = size, groups = groups, ends = device_ends.data()] __device__(u32 row) {
            if (pattern == sorted) return u32(u64{row} * groups / size) + 1;
            if (pattern == zipf) {
                const u64 draw = scatter(u64{row} + 1) >> 11;
                u32 low = 0, high = groups - 1;
                while (low < high) {
                    const u32 middle = (low + high) / 2;
                    if (ends[middle] > draw) high = middle; else low = middle + 1;
                }
                return scatter(low + 1);
            }
            const u32 bits = 32 - __clz(size), mask = NONE >> (32 - bits);
            do {
                for (int round = 0; round < 3; ++round) {
                    row = (row + 1) * 0x9E3779B1u & mask;
                    row ^= row >> (bits + 1) / 2;
                }
            } while (row >= size);
            const u32 key = row % groups + 1;
            return pattern == strided ? key << __clz(groups) : scatter(key);
        });
        values.generate([] __device__(u32 row) { return scatter(~row); });
        CUDA_CHECK(cudaDeviceSynchronize());
    }
};

template <class Term>
u64 total_of(u32 size, Term term) {
    const thrust::counting_iterator<u32> first(0);
    return thrust::transform_reduce(thrust::device, first, first + size, term, u64{0}, cuda::std::plus<u64>{});
}

// The values to the power 0, 1 or 2, each weighted by its key. Grouping keeps this sum.
u64 checksum(const u32* keys, const u32* values, u32 size, int power) {
    return total_of(size, [=] __device__(u32 i) -> u64 {
        return (scatter(u64{keys[i]}) | 1) * (power > 0 ? values[i] : 1) * (power > 1 ? values[i] : 1);
    });
}

struct PairAt {
    const u32 *keys, *values;
    __device__ cuco::pair<u32, u32> operator()(u32 row) const { return {__ldg(keys + row), __ldg(values + row)}; }
};

template <int GROUP, int BUCKET>
void time_cuco(const Rows& rows, Fastest& fastest) {
    using Map = cuco::static_map<u32, u32, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<u32>,
                                 cuco::linear_probing<GROUP, cuco::default_hash_function<u32>>,
                                 cuco::cuda_allocator<cuco::pair<u32, u32>>, cuco::storage<BUCKET>>;
    // With zero as both the empty value and the first, it adds without waiting for a slot's value.
    Map map(2 * rows.groups, cuco::empty_key<u32>{0}, cuco::empty_value<u32>{0});
    const auto first = thrust::make_transform_iterator(thrust::counting_iterator<u32>(0),
                                                       PairAt{rows.keys.data(), rows.values.data()});
    const auto add = [&](u32 size) { map.insert_or_apply_async(first, first + size, u32{0}, cuco::reduce::plus{}); };
    const auto clear = [&] { map.clear(); };

    // Some configurations take a hundred times as long as the best, which a part of the rows shows.
    if (rows.size >= ROWS / 10 && median_ms(clear, [&] { add(rows.size / 8); }, 1) > fastest.ms / 2) return;
    const float ms = median_ms(clear, [&] { add(rows.size); }, rows.size < 1'000'000 ? 101 : 5);

    Buffer<u32> keys(rows.groups), sums(rows.groups);
    const u32 found = map.retrieve_all(keys.data(), sums.data()).first - keys.data();
    if (u32(checksum(keys.data(), sums.data(), found, 1) - checksum(rows.keys.data(), rows.values.data(), rows.size, 1))) {
        fail("wrong sums");
    }
    fastest.offer(ms, "cuco insert_or_apply (libraft 25.10), 32-bit sums, linear probing, group " +
                          std::to_string(GROUP) + ", bucket " + std::to_string(BUCKET));
}

void sums(Fastest& fastest, Rows::Pattern pattern, u32 size, u32 groups) {
    Rows rows{size, groups};
    rows.generate(pattern);
    time_cuco<1, 1>(rows, fastest);
    time_cuco<1, 4>(rows, fastest);
    time_cuco<1, 2>(rows, fastest);
    time_cuco<4, 1>(rows, fastest);
    time_cuco<2, 2>(rows, fastest);
}

template <u32 GROUPS, Rows::Pattern PATTERN = Rows::shuffled>
void sum_case(Fastest& fastest) {
    sums(fastest, PATTERN, ROWS, GROUPS);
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

void stats_case(Fastest& fastest) {
    Rows rows{ROWS, 1 << 20};
    rows.generate(Rows::shuffled);
    Buffer<Node> nodes(rows.groups + 1);
    Buffer<u32> used(1);
    for (u32 size : {rows.groups, 2 * rows.groups, 4 * rows.groups}) {
        Buffer<Bucket> buckets(size);
        for (u32 block : {128, 512}) {
            const float ms = median_ms([&] { buckets.fill_bytes(0), used.fill_bytes(0); }, [&] {
                chain_kernel<<<blocks_for(ROWS, block), block>>>(rows.keys.data(), rows.values.data(), buckets.data(),
                                                                 size - 1, nodes.data(), used.data());
            }, 5);
            if (used.to_host()[0] != rows.groups) fail("wrong number of groups");
            for (int power = 0; power < 3; ++power) {
                const u64 found = total_of(rows.groups, [power, first = nodes.data() + 1] __device__(u32 i) -> u64 {
                    return (scatter(u64{first[i].key}) | 1) * first[i].totals[power];
                });
                if (found != checksum(rows.keys.data(), rows.values.data(), ROWS, power)) fail("wrong totals");
            }
            fastest.offer(ms, "chained buckets with a lock each, " + std::to_string(size) + " buckets, block " +
                                  std::to_string(block));
        }
    }
}

void sweep_point(Fastest& fastest) {
    u32 pattern, size, groups;
    if (std::sscanf(fastest.case_name.c_str(), "%u/%u/%u", &pattern, &size, &groups) != 3) {
        fail("expected PATTERN/ROWS/GROUPS, but found " + fastest.case_name);
    }
    sums(fastest, Rows::Pattern(pattern), size, groups);
}

}  // namespace

int main(int argc, char** argv) try {
    Cases cases = {
        {"group.sum.16", sum_case<16>},
        {"group.sum.1k", sum_case<1 << 10>},
        {"group.sum.32k", sum_case<1 << 15>},
        {"group.sum.1m", sum_case<1 << 20>},
        {"group.sum.32m", sum_case<1 << 25>},
        {"group.sum.zipf", sum_case<1 << 20, Rows::zipf>},
        {"group.stats.1m", stats_case},
    };
    for (int i = 1; i < argc; ++i) {
        if (std::string(argv[i]).find('/') != std::string::npos) cases[argv[i]] = sweep_point;
    }
    run_cases(argc, argv, cases);
} catch (const std::exception& error) {
    fail(error.what());
}
