// Peers of `group.sum.*`: cuco's `insert_or_apply`, and CUB's sort with a reduce-by-key.
// A point of the sweep is named PATTERN/ROWS/GROUPS, and times cuco alone.
#include <cuco/static_map.cuh>
#include <cuco/utility/reduction_functors.cuh>

#include "group.cuh"

namespace {

// Exits unless the `found` groups have the sums of `rows`, in as many bits as a `Sum` has.
template <class Sum>
void check_sums(const Input& rows, const u32* keys, const Sum* sums, u32 found) {
    const u64 expected = checksum(rows.keys.data(), rows.values.data(), rows.size, 1);
    if (Sum(checksum(keys, sums, found, 1) - expected)) fail("wrong sums");
}

struct PairAt {
    const u32 *keys, *values;
    __device__ cuco::pair<u32, u32> operator()(u32 row) const { return {__ldg(keys + row), __ldg(values + row)}; }
};

template <int GROUP, int BUCKET>
void time_cuco(const Input& rows, Fastest& fastest) {
    using Map = cuco::static_map<u32, u32, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<u32>,
                                 cuco::linear_probing<GROUP, cuco::default_hash_function<u32>>,
                                 cuco::cuda_allocator<cuco::pair<u32, u32>>, cuco::storage<BUCKET>>;
    // With zero as both the empty value and the first, it adds without waiting for a slot's value.
    Map map(2 * rows.groups, cuco::empty_key<u32>{0}, cuco::empty_value<u32>{0});
    const Claim table(map.capacity() * sizeof(cuco::pair<u32, u32>));
    const auto first = thrust::make_transform_iterator(thrust::counting_iterator<u32>(0),
                                                       PairAt{rows.keys.data(), rows.values.data()});
    const auto add = [&](u32 size) { map.insert_or_apply_async(first, first + size, u32{0}, cuco::reduce::plus{}); };
    const auto clear = [&] { map.clear(); };

    // Some configurations take a hundred times as long as the best, which a part of the rows shows.
    if (rows.size >= ROWS / 10 && measure(clear, [&] { add(rows.size / 8); }, 1).ms > fastest.best.ms / 2) return;
    const Timing timing = measure(clear, [&] { add(rows.size); }, rows.size < 1'000'000 ? 101 : 5);

    Buffer<u32> keys(rows.groups), sums(rows.groups);
    const u32 found = map.retrieve_all(keys.data(), sums.data()).first - keys.data();
    check_sums(rows, keys.data(), sums.data(), found);
    fastest.offer(timing, CUCO + " insert_or_apply, 32-bit sums, linear probing, group " +
                              std::to_string(GROUP) + ", bucket " + std::to_string(BUCKET));
}

void sums_by_cuco(const Input& rows, Fastest& fastest) {
    time_cuco<1, 1>(rows, fastest);
    time_cuco<1, 4>(rows, fastest);
    time_cuco<1, 2>(rows, fastest);
    time_cuco<4, 1>(rows, fastest);
    time_cuco<2, 2>(rows, fastest);
}

struct Widen {
    __host__ __device__ u64 operator()(u32 value) const { return value; }
};

template <class Sum>
void sums_by_sorting(const Input& rows, Fastest& fastest) {
    Sorter<u32> sorter(rows, rows.values.data());
    Buffer<Sum> sums(rows.groups);
    const Timing timing = sorter.time([&] {
        if constexpr (sizeof(Sum) == 4) sorter.reduce_by_key(sorter.sorted(), sums.data(), cuda::std::plus<>{});
        else sorter.reduce_by_key(sorter.sorted(Widen{}), sums.data(), cuda::std::plus<>{});
    });
    check_sums(rows, sorter.keys(), sums.data(), sorter.found());
    fastest.offer(timing, BY_KEY + ", " + std::to_string(8 * sizeof(Sum)) + "-bit sums");
}

template <u32 GROUPS, Input::Pattern PATTERN = Input::shuffled>
void sum_case(Fastest& fastest) {
    Input rows{ROWS, GROUPS};
    rows.generate(PATTERN);
    sums_by_cuco(rows, fastest);
    sums_by_sorting<u32>(rows, fastest);
    sums_by_sorting<u64>(rows, fastest);
}

void sweep_point(Fastest& fastest) {
    u32 pattern, size, groups;
    if (std::sscanf(fastest.case_name.c_str(), "%u/%u/%u", &pattern, &size, &groups) != 3) {
        fail("expected PATTERN/ROWS/GROUPS, but found " + fastest.case_name);
    }
    Input rows{size, groups};
    rows.generate(Input::Pattern(pattern));
    sums_by_cuco(rows, fastest);
}

}  // namespace

int main(int argc, char** argv) try {
    Cases cases = {
        {"group.sum.16", sum_case<16>},
        {"group.sum.1k", sum_case<1 << 10>},
        {"group.sum.32k", sum_case<1 << 15>},
        {"group.sum.1m", sum_case<1 << 20>},
        {"group.sum.32m", sum_case<1 << 25>},
        {"group.sum.zipf", sum_case<1 << 20, Input::zipf>},
    };
    for (int i = 1; i < argc; ++i) {
        if (std::string(argv[i]).find('/') != std::string::npos) cases[argv[i]] = sweep_point;
    }
    run_cases(argc, argv, cases);
} catch (const std::exception& error) {
    fail(error.what());
}
