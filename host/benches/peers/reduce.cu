// Peers of `core.reduce.*`, CUB's `DeviceReduce`, and of `core.vote`, `__syncthreads_and`.
#include <cub/device/device_reduce.cuh>

#include "common.cuh"

namespace {

// CUB accumulates in the output's type, so a 32-bit `Sum` wraps.
template <class Sum>
void time_sum(const Buffer<u32>& input, int size, int runs, Sum expected, Fastest& fastest) {
    Buffer<Sum> sum(1);
    std::size_t scratch_bytes = 0;
    const auto reduce = [&](void* scratch) {
        CUDA_CHECK(cub::DeviceReduce::Sum(scratch, scratch_bytes, input.data(), sum.data(), size));
    };
    reduce(nullptr);
    Buffer<u8> scratch(scratch_bytes);

    const Timing timing = measure([&] { sum.fill_bytes(0); }, [&] { reduce(scratch.data()); }, runs);
    if (sum.to_host()[0] != expected) fail("wrong sum");
    fastest.offer(timing, CUB + " DeviceReduce::Sum, " + std::to_string(8 * sizeof(Sum)) + "-bit sum");
}

template <u32 SIZE, int RUNS>
void reduce(Fastest& fastest) {
    Buffer<u32> input(SIZE, Owner::harness);
    input.generate([] __device__(u32 i) { return scatter(i); });
    u64 expected = 0;
    for (u32 i = 0; i < SIZE; ++i) expected += scatter(i);

    time_sum(input, SIZE, RUNS, static_cast<u32>(expected), fastest);
    time_sum(input, SIZE, RUNS, expected, fastest);
}

constexpr u32 VOTERS = 1 << 28;
// The elements behind one flag, and the block size.
constexpr u32 TILE = 256;
constexpr u32 TILES = VOTERS / TILE;

__device__ i32 voter(u32 i) { return scatter(i) % 512 == 0; }

// Every thread of the block calls this with the same `tile`.
__device__ void vote_on_tile(const i32* __restrict__ input, u8* __restrict__ flags, u32 tile) {
    const bool all_zero = __syncthreads_and(input[tile * TILE + threadIdx.x] == 0);
    if (threadIdx.x == 0) flags[tile] = all_zero;
}

__global__ void vote_kernel(const i32* __restrict__ input, u8* __restrict__ flags) {
    vote_on_tile(input, flags, blockIdx.x);
}

__global__ void vote_stride_kernel(const i32* __restrict__ input, u8* __restrict__ flags) {
    for (u32 tile = blockIdx.x; tile < TILES; tile += gridDim.x) vote_on_tile(input, flags, tile);
}

// Loads `DEPTH` tiles before it votes on any, which keeps the memory busy across the barriers.
template <u32 DEPTH>
__global__ void vote_deep_kernel(const i32* __restrict__ input, u8* __restrict__ flags) {
    static_assert(TILES % DEPTH == 0);
    const u32 first = blockIdx.x * DEPTH;
    i32 values[DEPTH];
    for (u32 i = 0; i < DEPTH; ++i) values[i] = input[(first + i) * TILE + threadIdx.x];
    for (u32 i = 0; i < DEPTH; ++i) {
        const bool all_zero = __syncthreads_and(values[i] == 0);
        if (threadIdx.x == 0) flags[first + i] = all_zero;
    }
}

void time_vote(void (*kernel)(const i32*, u8*), u32 grid, const std::string& layout,
               Fastest& fastest) {
    Buffer<i32> input(VOTERS, Owner::harness);
    Buffer<u8> flags(TILES);
    input.generate([] __device__(u32 i) { return voter(i); });

    const Timing timing = measure([&] { flags.fill_bytes(0xAB); },
                               [&] { kernel<<<grid, TILE>>>(input.data(), flags.data()); });
    flags.expect([] __device__(u32 tile) {
        i32 any = 0;
        for (u32 i = 0; i < TILE; ++i) any |= voter(tile * TILE + i);
        return u8{any == 0};
    });
    fastest.offer(timing, "__syncthreads_and, " + layout);
}

void vote(Fastest& fastest) {
    time_vote(vote_kernel, TILES, "one block per flag", fastest);
    time_vote(vote_stride_kernel, resident_blocks(vote_stride_kernel, TILE), "grid-stride", fastest);
    time_vote(vote_deep_kernel<8>, TILES / 8, "8 loads in flight per thread", fastest);
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv,
              {
                  {"core.reduce.large", reduce<1 << 28, 7>},
                  {"core.reduce.small", reduce<1 << 16, 101>},
                  {"core.vote", vote},
              });
}
