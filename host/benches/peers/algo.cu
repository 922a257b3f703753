// Peers of `algo.scan`, `algo.select` and `algo.sort.*`, all from CUB.
#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "common.cuh"

namespace {

constexpr u32 ROWS = 100'000'000;

// Times one of CUB's calls, which `call` makes with a scratch pointer and that scratch's size.
template <class Call>
Timing measure_cub(Call call) {
    std::size_t bytes = 0;
    CUDA_CHECK(call(nullptr, bytes));
    Buffer<u8> scratch(bytes);
    return measure([] {}, [&] { CUDA_CHECK(call(scratch.data(), bytes)); });
}

template <class Key>
void fill_scattered(Buffer<Key>& keys) {
    keys.generate([] __device__(u32 i) { return scatter(Key{i}); });
}

void scan(Fastest& fastest) {
    Buffer<u32> input(ROWS, Owner::harness), sums(ROWS);
    fill_scattered(input);
    const Timing timing = measure_cub([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, input.data(), sums.data(), ROWS);
    });
    sums.expect([sums = sums.data()] __device__(u32 i) {
        return i == 0 ? 0 : sums[i - 1] + scatter(i - 1);
    });
    fastest.offer(timing, CUB + " DeviceScan::ExclusiveSum");
}

struct IsLow {
    __host__ __device__ bool operator()(u32 value) const { return value < 1u << 31; }
};

void select_low(Fastest& fastest) {
    Buffer<u32> input(ROWS, Owner::harness), kept(ROWS), count(1);
    fill_scattered(input);
    const Timing timing = measure_cub([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, input.data(), kept.data(), count.data(), ROWS,
                                     IsLow{});
    });
    const std::vector<u32> found = kept.to_host();
    u32 next = 0;
    for (u32 i = 0; i < ROWS; ++i) {
        if (IsLow{}(scatter(i)) && found[next++] != scatter(i)) fail("a wrong element");
    }
    if (count.to_host()[0] != next) fail("a wrong count");
    fastest.offer(timing, CUB + " DeviceSelect::If");
}

// Exits unless each run of `run` keys rises, and they have the sum of the distinct input.
template <class Key>
void expect_sorted(const Buffer<Key>& keys, u32 run) {
    const std::vector<Key> found = keys.to_host();
    Key balance = 0;
    for (u32 i = 0; i < found.size(); ++i) {
        if (i % run != 0 && found[i - 1] >= found[i]) fail("the keys are out of order");
        balance += found[i] - scatter(Key{i});
    }
    if (balance != 0) fail("the keys have changed");
}

template <class Key>
void sort_keys(Fastest& fastest) {
    Buffer<Key> keys(ROWS, Owner::harness), sorted(ROWS);
    fill_scattered(keys);
    const Timing timing = measure_cub([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys.data(), sorted.data(), ROWS);
    });
    expect_sorted(sorted, ROWS);
    fastest.offer(timing, CUB + " DeviceRadixSort::SortKeys");
}

void sort_pairs(Fastest& fastest) {
    Buffer<u32> keys(ROWS, Owner::harness), values(ROWS, Owner::harness);
    Buffer<u32> sorted(ROWS), moved(ROWS);
    fill_scattered(keys);
    values.generate([] __device__(u32 i) { return i; });
    const Timing timing = measure_cub([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.data(), sorted.data(),
                                               values.data(), moved.data(), ROWS);
    });
    expect_sorted(sorted, ROWS);
    sorted.expect([moved = moved.data()] __device__(u32 i) { return scatter(moved[i]); });
    fastest.offer(timing, CUB + " DeviceRadixSort::SortPairs");
}

constexpr u32 TILED_ROWS = 1 << 26;
constexpr u32 TILE = 2048;

// The order of the input does not matter, so both the loads and the stores are coalesced.
template <int THREADS, int RADIX_BITS>
__global__ __launch_bounds__(THREADS) void sort_tiles_kernel(const u32* __restrict__ keys,
                                                             u32* __restrict__ sorted) {
    constexpr int EACH = TILE / THREADS;
    using Sort = cub::BlockRadixSort<u32, THREADS, EACH, cub::NullType, RADIX_BITS>;
    __shared__ typename Sort::TempStorage scratch;
    const u32 first = blockIdx.x * TILE + threadIdx.x;
    u32 mine[EACH];
    for (int i = 0; i < EACH; ++i) mine[i] = keys[first + i * THREADS];
    Sort(scratch).SortBlockedToStriped(mine);
    for (int i = 0; i < EACH; ++i) sorted[first + i * THREADS] = mine[i];
}

template <int THREADS, int RADIX_BITS>
void time_tiles(const Buffer<u32>& keys, Fastest& fastest) {
    Buffer<u32> sorted(TILED_ROWS);
    const Timing timing = measure([] {}, [&] {
        sort_tiles_kernel<THREADS, RADIX_BITS>
            <<<TILED_ROWS / TILE, THREADS>>>(keys.data(), sorted.data());
    });
    expect_sorted(sorted, TILE);
    fastest.offer(timing, CUB + " BlockRadixSort, " + std::to_string(THREADS) + " threads, " +
                              std::to_string(RADIX_BITS) + " bits a pass");
}

void sort_tiles(Fastest& fastest) {
    Buffer<u32> keys(TILED_ROWS, Owner::harness);
    fill_scattered(keys);
    time_tiles<64, 4>(keys, fastest);
    time_tiles<64, 5>(keys, fastest);
    time_tiles<64, 6>(keys, fastest);
    time_tiles<128, 4>(keys, fastest);
    time_tiles<128, 5>(keys, fastest);
    time_tiles<256, 4>(keys, fastest);
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv,
              {
                  {"algo.scan", scan},
                  {"algo.select", select_low},
                  {"algo.sort.u32", sort_keys<u32>},
                  {"algo.sort.pairs", sort_pairs},
                  {"algo.sort.u64", sort_keys<u64>},
                  {"algo.sort.block", sort_tiles},
              });
}
