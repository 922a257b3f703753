// Peers of `keys.*`: whole calls that sum by keys of any type, with a set of row numbers and atomics.
// They are told the number of groups, and give a row of each group in place of its key.
#include <cub/device/device_scan.cuh>
#include <cuco/hash_functions.cuh>
#include <cuco/static_set.cuh>

#include "common.cuh"

namespace {

constexpr u32 ROWS = 100'000'000, GROUPS = 1 << 20, EMPTY = ~0u;

// The rows of kernels/src/keys.rs.
__host__ __device__ u32 group_of(u32 row) { return scatter(row + 1) % GROUPS; }
__host__ __device__ u32 value_of(u32 row, u32 column) { return row % 1000 + column; }

struct Word {
    const u64* keys;

    __device__ u32 operator()(u32 row) const { return cuco::default_hash_function<u64>{}(__ldg(keys + row)); }
    __device__ bool operator()(u32 a, u32 b) const { return __ldg(keys + a) == __ldg(keys + b); }
};

struct Composite {
    const u64* first;
    const u32* second;
    const std::uint16_t* third;

    __device__ u32 operator()(u32 row) const {
        const ulonglong2 key{__ldg(first + row), u64{__ldg(second + row)} << 16 | __ldg(third + row)};
        return cuco::default_hash_function<ulonglong2>{}(key);
    }
    __device__ bool operator()(u32 a, u32 b) const {
        return __ldg(first + a) == __ldg(first + b) && __ldg(second + a) == __ldg(second + b) &&
               __ldg(third + a) == __ldg(third + b);
    }
};

// It reads strings a word at a time, so 16 bytes of padding must follow them.
struct Strings {
    const u32* offsets;
    const u64* words;

    __device__ u64 word(u32 start, u32 end) const {
        const u32 shift = start % 8 * 8, len = min(8, end - start);
        const u64 high = shift + 8 * len > 64 ? __ldg(words + start / 8 + 1) << (64 - shift) : 0;
        return (__ldg(words + start / 8) >> shift | high) & ~u64{0} >> (64 - 8 * len);
    }
    __device__ u32 operator()(u32 row) const {
        const u32 start = __ldg(offsets + row), end = __ldg(offsets + row + 1);
        u64 hash = end - start;
        for (u32 at = start; at < end; at += 8) hash = scatter(hash ^ word(at, end));
        return hash;
    }
    __device__ bool operator()(u32 a, u32 b) const {
        const u32 ours = __ldg(offsets + a), theirs = __ldg(offsets + b), len = __ldg(offsets + a + 1) - ours;
        if (len != __ldg(offsets + b + 1) - theirs) return false;
        for (u32 at = 0; at < len; at += 8) {
            if (word(ours + at, ours + len) != word(theirs + at, theirs + len)) return false;
        }
        return true;
    }
};

template <int COLUMNS>
struct Columns {
    double* of[COLUMNS];
};

// The sums of a slot lie side by side, which keeps them in one sector of memory.
template <int COLUMNS, class Set>
__global__ void add_kernel(Set set, const u32* slots, Columns<COLUMNS> values, double* sums) {
    const u32 row = thread_index();
    if (row >= ROWS) return;
    const u32 slot = &*set.insert_and_find(row).first - slots;
    for (int column = 0; column < COLUMNS; ++column) {
        atomicAdd(sums + slot * COLUMNS + column, __ldcs(values.of[column] + row));
    }
}

template <int COLUMNS>
__global__ void retrieve_kernel(const u32* slots, const double* sums, u32 capacity, u32* size, u32* rows, double* results) {
    const u32 slot = thread_index();
    if (slot >= capacity || slots[slot] == EMPTY) return;
    const u32 group = atomicAdd(size, 1);
    rows[group] = slots[slot];
    for (int column = 0; column < COLUMNS; ++column) results[column * GROUPS + group] = sums[slot * COLUMNS + column];
}

struct Groups {
    Pooled<u32> rows;
    Pooled<double> sums;
    u32 size;
};

template <int COLUMNS, int BUCKET, class Key>
Groups by_set(Key key, Columns<COLUMNS> values, u32 slots) {
    using Probing = cuco::linear_probing<1, Key>;
    cuco::static_set<u32, cuco::extent<u32>, cuda::thread_scope_device, Key, Probing, cuco::cuda_allocator<u32>,
                     cuco::storage<BUCKET>>
        set(slots, cuco::empty_key<u32>{EMPTY}, key, Probing{key});
    const u32 capacity = set.capacity();
    const auto sums = pooled<double>(COLUMNS * capacity);
    const auto size = pooled<u32>(1);
    CUDA_CHECK(cudaMemsetAsync(sums.get(), 0, sizeof(double) * COLUMNS * capacity));
    CUDA_CHECK(cudaMemsetAsync(size.get(), 0, sizeof(u32)));
    const auto ref = set.ref(cuco::insert_and_find);
    const u32* table = ref.storage_ref().data();
    add_kernel<<<blocks_for(ROWS, 256), 256>>>(ref, table, values, sums.get());
    Groups groups{pooled<u32>(GROUPS), pooled<double>(COLUMNS * GROUPS), 0};
    retrieve_kernel<COLUMNS><<<blocks_for(capacity, 256), 256>>>(table, sums.get(), capacity, size.get(),
                                                                 groups.rows.get(), groups.sums.get());
    CUDA_CHECK(cudaMemcpy(&groups.size, size.get(), sizeof(u32), cudaMemcpyDeviceToHost));
    return groups;
}

template <int COLUMNS, class Key>
void sum_by(Fastest& fastest, Key key) {
    Buffer<double> all(std::size_t{COLUMNS} * ROWS, Owner::harness);
    all.generate([] __device__(u32 i) { return double(value_of(i % ROWS, i / ROWS)); });
    Columns<COLUMNS> values;
    for (int column = 0; column < COLUMNS; ++column) values.of[column] = all.data() + std::size_t{ROWS} * column;
    std::vector<double> expected(GROUPS), counts(GROUPS);
    for (u32 row = 0; row < ROWS; ++row) expected[group_of(row)] += value_of(row, 0), ++counts[group_of(row)];

    const auto check = [&](Groups groups) {
        if (groups.size != GROUPS) fail("wrong number of groups");
        std::vector<u32> rows(GROUPS);
        std::vector<double> sums(COLUMNS * GROUPS);
        CUDA_CHECK(cudaMemcpy(rows.data(), groups.rows.get(), 4 * rows.size(), cudaMemcpyDeviceToHost));
        CUDA_CHECK(cudaMemcpy(sums.data(), groups.sums.get(), 8 * sums.size(), cudaMemcpyDeviceToHost));
        for (u32 i = 0; i < sums.size(); ++i) {
            const u32 group = group_of(rows[i % GROUPS]);
            if (sums[i] != expected[group] + counts[group] * (i / GROUPS)) fail("wrong sums");
        }
    };
    const auto offer = [&](auto group_by, int bucket, u32 load) {
        const u32 slots = u64{GROUPS} * 100 / load;
        const auto call = [&] { return group_by(key, values, slots); };
        fastest.offer(measure_call(std::size_t{slots + GROUPS} * (4 + 8 * COLUMNS), call, check, 5),
                      CUCO + " static_set of row numbers, bucket " + std::to_string(bucket) + ", load " +
                          std::to_string(load) + "%, and atomics on each slot's sums");
    };
    for (u32 load : {25, 50, 70}) offer(by_set<COLUMNS, 1, Key>, 1, load);
    offer(by_set<COLUMNS, 2, Key>, 2, 50);
}

void columns(Fastest& fastest) {
    Buffer<u64> keys(ROWS, Owner::harness);
    keys.generate([] __device__(u32 row) { return scatter(u64{group_of(row)} + 1); });
    sum_by<4>(fastest, Word{keys.data()});
}

void composite(Fastest& fastest) {
    Buffer<u64> first(ROWS, Owner::harness);
    Buffer<u32> second(ROWS, Owner::harness);
    Buffer<std::uint16_t> third(ROWS, Owner::harness);
    first.generate([] __device__(u32 row) { return scatter(u64{group_of(row) >> 8} + 1); });
    second.generate([] __device__(u32 row) { return scatter((group_of(row) >> 4 & 15) + 1); });
    third.generate([] __device__(u32 row) { return std::uint16_t(group_of(row) & 15); });
    sum_by<1>(fastest, Composite{first.data(), second.data(), third.data()});
}

__global__ void spell_kernel(const u32* offsets, u8* bytes) {
    const u32 row = thread_index(), group = group_of(row);
    for (u32 i = 0; row < ROWS && i < offsets[row + 1] - offsets[row]; ++i) {
        bytes[offsets[row] + i] = 'A' + (i < 4 ? group >> 5 * i : scatter(group + i)) % 32;
    }
}

void strings(Fastest& fastest) {
    Buffer<u32> offsets(ROWS + 1, Owner::harness);
    offsets.generate([] __device__(u32 row) { return 4 + scatter(group_of(row) + 1) % 21; });
    std::size_t scratch = 0;
    CUDA_CHECK(cub::DeviceScan::ExclusiveSum(nullptr, scratch, offsets.data(), offsets.data(), ROWS + 1));
    CUDA_CHECK(cub::DeviceScan::ExclusiveSum(pooled<u8>(scratch).get(), scratch, offsets.data(), offsets.data(), ROWS + 1));
    Buffer<u64> words(3 * ROWS + 2, Owner::harness);
    spell_kernel<<<blocks_for(ROWS, 256), 256>>>(offsets.data(), reinterpret_cast<u8*>(words.data()));
    sum_by<1>(fastest, Strings{offsets.data(), words.data()});
}

}  // namespace

int main(int argc, char** argv) try {
    keep_pooled_memory();
    run_cases(argc, argv, {{"keys.columns", columns}, {"keys.composite", composite}, {"keys.strings", strings}});
} catch (const std::exception& error) {
    fail(error.what());
}
