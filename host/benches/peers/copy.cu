// Peers of call.upload and call.download: cudaMemcpy of 800 MB of ordinary host memory.

#include <numeric>

#include "common.cuh"

constexpr u32 ITEMS = 100'000'000;
constexpr std::size_t BYTES = sizeof(u64) * ITEMS;
constexpr int RUNS = 5;

struct Index {
    __device__ u64 operator()(u32 i) const { return i; }
};

void upload(Fastest& fastest) {
    std::vector<u64> items(ITEMS);
    std::iota(items.begin(), items.end(), 0);
    Buffer<u64> buffer(ITEMS);
    const auto call = [&] {
        CUDA_CHECK(cudaMemcpy(buffer.data(), items.data(), BYTES, cudaMemcpyHostToDevice));
        return &buffer;
    };
    const auto check = [](Buffer<u64>* buffer) { buffer->expect(Index{}); };
    fastest.offer(measure_call(BYTES, call, check, RUNS), "cudaMemcpy");
}

void download(Fastest& fastest) {
    Buffer<u64> buffer(ITEMS, Owner::harness);
    buffer.generate(Index{});
    const auto call = [&] {
        auto* items = static_cast<u64*>(std::malloc(BYTES));
        CUDA_CHECK(cudaMemcpy(items, buffer.data(), BYTES, cudaMemcpyDeviceToHost));
        return items;
    };
    const auto check = [](u64* items) {
        for (u32 i = 0; i < ITEMS; ++i) {
            if (items[i] != i) fail("an item is wrong");
        }
        std::free(items);
    };
    fastest.offer(measure_call(0, call, check, RUNS), "cudaMemcpy into a new malloc");
}

int main(int argc, char** argv) {
    run_cases(argc, argv, {{"call.upload", upload}, {"call.download", download}});
}
