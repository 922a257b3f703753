// Peers of `call.group.*`: whole calls, with their allocations and their results. They are told
// the number of groups.
#include <cuco/static_map.cuh>
#include <cuco/utility/reduction_functors.cuh>

#include "group.cuh"

// The values are compared only with the empty one, which is zero.
CUCO_DECLARE_BITWISE_COMPARABLE(double)

namespace {

template <class Key, class Sum>
struct Groups {
    Pooled<Key> keys;
    Pooled<Sum> sums;
    u32 size;
};

template <class Key, class Value>
struct PairAt {
    const Key* keys;
    const Value* values;
    __device__ cuco::pair<Key, Value> operator()(u32 row) const { return {__ldg(keys + row), __ldg(values + row)}; }
};

// Its allocator takes from the pool.
template <class Key, class Value, int GROUP, int BUCKET>
Groups<Key, Value> by_cuco(const Key* keys, const Value* values, u32 rows, u32 groups) {
    cuco::static_map<Key, Value, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<Key>,
                     cuco::linear_probing<GROUP, cuco::default_hash_function<Key>>,
                     cuco::cuda_allocator<cuco::pair<Key, Value>>, cuco::storage<BUCKET>>
        map(2 * groups, cuco::empty_key<Key>{0}, cuco::empty_value<Value>{0});
    const auto first =
        thrust::make_transform_iterator(thrust::counting_iterator<u32>(0), PairAt<Key, Value>{keys, values});
    map.insert_or_apply_async(first, first + rows, Value{0}, cuco::reduce::plus{});
    Groups<Key, Value> result{pooled<Key>(groups), pooled<Value>(groups), 0};
    result.size = map.retrieve_all(result.keys.get(), result.sums.get()).first - result.keys.get();
    return result;
}

std::string cuco_name(int group, int bucket) {
    return CUCO + " insert_or_apply and retrieve_all, linear probing, group " + std::to_string(group) +
           ", bucket " + std::to_string(bucket);
}

Groups<u32, u32> by_sorting(const Input& rows) {
    const auto keys = pooled<u32>(rows.size), values = pooled<u32>(rows.size), found = pooled<u32>(1);
    Groups<u32, u32> result{pooled<u32>(rows.groups), pooled<u32>(rows.groups), 0};
    const auto with_scratch = [](auto call) {
        std::size_t bytes = 0;
        CUDA_CHECK(call(nullptr, bytes));
        CUDA_CHECK(call(pooled<u8>(bytes).get(), bytes));
    };
    with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, rows.keys.data(), keys.get(), rows.values.data(),
                                               values.get(), int(rows.size));
    });
    with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.get(), result.keys.get(), values.get(),
                                              result.sums.get(), found.get(), cuda::std::plus<>{}, int(rows.size));
    });
    CUDA_CHECK(cudaMemcpy(&result.size, found.get(), sizeof(u32), cudaMemcpyDeviceToHost));
    return result;
}

template <u32 GROUPS>
void on_device(Fastest& fastest) {
    Input rows{ROWS, GROUPS};
    rows.generate(Input::shuffled);
    const u64 expected = checksum(rows.keys.data(), rows.values.data(), rows.size, 1);
    const auto check = [&](Groups<u32, u32> groups) {
        if (groups.size != GROUPS) fail("wrong number of groups");
        if (u32(checksum(groups.keys.get(), groups.sums.get(), groups.size, 1) - expected)) fail("wrong sums");
    };
    const auto offer = [&](auto group_by, int group, int bucket) {
        const auto call = [&] { return group_by(rows.keys.data(), rows.values.data(), rows.size, GROUPS); };
        // Some configurations take a hundred times as long as the best.
        if (measure_call(0, call, check, 1).ms > 2 * fastest.best.ms) return;
        fastest.offer(measure_call(24 * GROUPS, call, check), cuco_name(group, bucket) + ", 32-bit sums");
    };
    // The sort's own scratch memory holds another copy of the rows.
    const Timing sorting = measure_call(16 * std::size_t{ROWS} + 8 * GROUPS, [&] { return by_sorting(rows); }, check);
    fastest.offer(sorting, BY_KEY + ", 32-bit sums");
    offer(by_cuco<u32, u32, 1, 1>, 1, 1);
    offer(by_cuco<u32, u32, 1, 4>, 1, 4);
    offer(by_cuco<u32, u32, 4, 1>, 4, 1);
}

// The rows of cases/group/calls.rs.
void from_host(Fastest& fastest) {
    constexpr u32 GROUPS = 1 << 20;
    std::vector<u64> keys(ROWS);
    std::vector<double> values(ROWS);
    u64 expected = 0;
    for (u32 row = 0; row < ROWS; ++row) {
        keys[row] = scatter(u64{scatter(row + 1) % GROUPS} + 1);
        values[row] = row % 1000;
        expected += keys[row] * (row % 1000);
    }
    using Result = std::pair<std::unique_ptr<u64[]>, std::unique_ptr<double[]>>;
    const auto check = [&](Result groups) {
        u64 total = 0;
        for (u32 group = 0; group < GROUPS; ++group) total += groups.first[group] * u64(groups.second[group]);
        if (total != expected) fail("wrong sums");
    };
    const auto offer = [&](auto group_by, int group, int bucket) {
        const auto call = [&] {
            const auto device_keys = pooled<u64>(ROWS);
            const auto device_values = pooled<double>(ROWS);
            CUDA_CHECK(cudaMemcpy(device_keys.get(), keys.data(), 8 * keys.size(), cudaMemcpyHostToDevice));
            CUDA_CHECK(cudaMemcpy(device_values.get(), values.data(), 8 * values.size(), cudaMemcpyHostToDevice));
            const auto groups = group_by(device_keys.get(), device_values.get(), ROWS, GROUPS);
            if (groups.size != GROUPS) fail("wrong number of groups");
            Result result{new u64[GROUPS], new double[GROUPS]};
            CUDA_CHECK(cudaMemcpy(result.first.get(), groups.keys.get(), 8 * GROUPS, cudaMemcpyDeviceToHost));
            CUDA_CHECK(cudaMemcpy(result.second.get(), groups.sums.get(), 8 * GROUPS, cudaMemcpyDeviceToHost));
            return result;
        };
        const Timing timing = measure_call(16 * std::size_t{ROWS} + 48 * GROUPS, call, check, 5);
        fastest.offer(timing, cuco_name(group, bucket) + ", between cudaMemcpys");
    };
    offer(by_cuco<u64, double, 1, 1>, 1, 1);
    offer(by_cuco<u64, double, 4, 1>, 4, 1);
}

}  // namespace

int main(int argc, char** argv) try {
    keep_pooled_memory();
    run_cases(argc, argv, {
        {"call.group.16", on_device<16>},
        {"call.group.1m", on_device<1 << 20>},
        {"call.group.32m", on_device<1 << 25>},
        {"call.group.host", from_host},
    });
} catch (const std::exception& error) {
    fail(error.what());
}
