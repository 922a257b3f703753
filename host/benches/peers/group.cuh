// What the peers of `group.*` share: the input, its checksums, and grouping by CUB's sort.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/transform_reduce.h>

#include <cmath>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>

#include "common.cuh"

constexpr u32 ROWS = 100'000'000;

// The rows of kernels/src/group/mod.rs. No key is zero, which is cuco's empty key.
struct Input {
    enum Pattern { shuffled, sorted, strided, zipf };

    u32 size, groups;
    Buffer<u32> keys{size, Owner::harness}, values{size, Owner::harness};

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
            const u32 bits = 32 - __clz(size), mask = ~0u >> (32 - bits);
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

template <class Total = u64, class Term>
Total total_of(u32 size, Term term) {
    const thrust::counting_iterator<u32> first(0);
    return thrust::transform_reduce(thrust::device, first, first + size, term, Total{0}, cuda::std::plus<Total>{});
}

// The values to the power 0, 1 or 2, each weighted by its key. Grouping keeps this sum.
inline u64 checksum(const u32* keys, const u32* values, u32 size, int power) {
    return total_of(size, [=] __device__(u32 i) -> u64 {
        return (scatter(u64{keys[i]}) | 1) * (power > 0 ? values[i] : 1) * (power > 1 ? values[i] : 1);
    });
}

// Sorts the rows by key, and reduces each run of equal keys to one `Total`.
template <class Total>
struct SortedGroups {
    u32 room;
    Buffer<u32> keys{room}, count{1};
    Buffer<Total> totals{room};

    // `lift` turns a value into a `Total`, and `merge` joins two of those.
    template <class Value, class Lift, class Merge>
    Timing time(const Input& input, const Value* values, Lift lift, Merge merge) {
        const int size = input.size;
        Buffer<u32> sorted_keys(size);
        Buffer<Value> sorted_values(size);
        const auto lifted = [&] {
            // CUB loads faster from a plain pointer.
            if constexpr (std::is_same_v<Value, Total>) return sorted_values.data();
            else return thrust::make_transform_iterator(sorted_values.data(), lift);
        }();
        std::size_t sort_bytes = 0, reduce_bytes = 0;
        const auto run = [&](void* scratch) {
            CUDA_CHECK(cub::DeviceRadixSort::SortPairs(scratch, sort_bytes, input.keys.data(), sorted_keys.data(),
                                                       values, sorted_values.data(), size));
            CUDA_CHECK(cub::DeviceReduce::ReduceByKey(scratch, reduce_bytes, sorted_keys.data(), keys.data(), lifted,
                                                      totals.data(), count.data(), merge, size));
        };
        run(nullptr);
        Buffer<u8> scratch(std::max(sort_bytes, reduce_bytes));
        return measure([&] { totals.fill_bytes(0xAB); }, [&] { run(scratch.data()); }, 5);
    }

    u32 size() const { return count.to_host()[0]; }
};

inline const std::string BY_SORTING = CUB + " SortPairs and ReduceByKey";
