// What the peers of `group.*` share: the input, its checksums, and grouping by CUB's sort.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/transform_reduce.h>

#include <cmath>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>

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
template <class Value>
u64 checksum(const u32* keys, const Value* values, u32 size, int power) {
    return total_of(size, [=] __device__(u32 i) -> u64 {
        return (scatter(u64{keys[i]}) | 1) * (power > 0 ? values[i] : 1) * (power > 1 ? values[i] : 1);
    });
}

// Groups rows by sorting them, and then reducing each run of equal keys.
template <class Value>
class Sorter {
public:
    Sorter(const Input& input, const Value* values)
        : input_(input), values_(values), size_(input.size), sorted_keys_(size_), sorted_values_(size_),
          keys_(input.groups) {}

    // Times the sort together with `reduce`, which makes the calls below.
    template <class Reduce>
    Timing time(Reduce reduce) {
        const auto run = [&] {
            call([&](void* scratch, std::size_t& bytes) {
                return cub::DeviceRadixSort::SortPairs(scratch, bytes, input_.keys.data(), sorted_keys_.data(),
                                                       values_, sorted_values_.data(), size_);
            });
            reduce();
        };
        scratch_ = nullptr;
        run();
        Buffer<u8> scratch(scratch_bytes_);
        scratch_ = scratch.data();
        return measure([&] { keys_.fill_bytes(0); }, run, 5);
    }

    const Value* sorted() const { return sorted_values_.data(); }

    // The sorted values, each passed through `lift`.
    template <class Lift>
    auto sorted(Lift lift) const { return thrust::make_transform_iterator(sorted(), lift); }

    // Joins the `terms` of each run with `merge`.
    template <class Terms, class Total, class Merge>
    void reduce_by_key(Terms terms, Total* totals, Merge merge) {
        call([&](void* scratch, std::size_t& bytes) {
            return cub::DeviceReduce::ReduceByKey(scratch, bytes, sorted_keys_.data(), keys_.data(), terms, totals,
                                                  found_.data(), merge, size_);
        });
    }

    void count_runs(u32* lengths) {
        call([&](void* scratch, std::size_t& bytes) {
            return cub::DeviceRunLengthEncode::Encode(scratch, bytes, sorted_keys_.data(), keys_.data(), lengths,
                                                      found_.data(), size_);
        });
    }

    // Joins the `terms` of each run with a block of its own, which suits a wide `Total`. Every
    // group must occur, and `starts` has room for one more than those.
    template <class Terms, class Total, class Merge>
    void reduce_segments(Terms terms, Total* totals, Merge merge, u32* starts) {
        const int groups = input_.groups;
        count_runs(starts);
        call([&](void* scratch, std::size_t& bytes) {
            return cub::DeviceScan::ExclusiveSum(scratch, bytes, starts, groups + 1);
        });
        call([&](void* scratch, std::size_t& bytes) {
            return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, terms, totals, groups, starts, starts + 1,
                                                      merge, Total{});
        });
    }

    // The key of each run, and the number of those.
    const u32* keys() const { return keys_.data(); }
    u32 found() const { return found_.to_host()[0]; }

private:
    // While there is no scratch memory, a call of CUB only says how much it needs.
    template <class Call>
    void call(Call call) {
        std::size_t bytes = scratch_bytes_;
        CUDA_CHECK(call(scratch_, bytes));
        scratch_bytes_ = std::max(scratch_bytes_, bytes);
    }

    const Input& input_;
    const Value* values_;
    int size_;
    Buffer<u32> sorted_keys_;
    Buffer<Value> sorted_values_;
    Buffer<u32> keys_, found_{1};
    void* scratch_ = nullptr;
    std::size_t scratch_bytes_ = 0;
};

inline const std::string BY_KEY = CUB + " SortPairs and ReduceByKey";
inline const std::string BY_SEGMENTS = CUB + " SortPairs and DeviceSegmentedReduce";
