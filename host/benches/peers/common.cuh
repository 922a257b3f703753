// What every peer shares: the input generator, device buffers, the measuring of time and
// memory, and the report.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda/version>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

using u8 = std::uint8_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

[[noreturn]] inline void fail(const std::string& message) {
    std::fprintf(stderr, "error: %s\n", message.c_str());
    std::exit(EXIT_FAILURE);
}

#define CUDA_CHECK(call)                                                 \
    do {                                                                 \
        if (cudaError_t status = (call); status != cudaSuccess) {        \
            fail(std::string(#call ": ") + cudaGetErrorString(status));  \
        }                                                                \
    } while (false)

// cuCollections' own version macros read 0.0.1 in every release, so this names the package.
inline const std::string CUCO = "cuCollections (libcudf 26.4)";
inline const std::string CUB = "CUB " + std::to_string(CCCL_MAJOR_VERSION) + "." +
                               std::to_string(CCCL_MINOR_VERSION);

// Bijections that fix zero. The Rust benchmarks generate their inputs with the same two.
__host__ __device__ constexpr u32 scatter(u32 x) {
    x *= 0x9E3779B1u;
    x ^= x >> 15;
    x *= 0x85EBCA77u;
    return x ^ (x >> 13);
}

__host__ __device__ constexpr u64 scatter(u64 x) {
    x *= 0x9E3779B97F4A7C15u;
    x ^= x >> 32;
    x *= 0xD6E8FEB86659FD93u;
    return x ^ (x >> 32);
}

constexpr u32 blocks_for(u32 threads, u32 block) { return (threads + block - 1) / block; }

__device__ inline u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The most blocks of `kernel` that the card runs at once.
template <class Kernel>
u32 resident_blocks(Kernel kernel, u32 block) {
    int device, sms, per_sm;
    CUDA_CHECK(cudaGetDevice(&device));
    CUDA_CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
    CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, block, 0));
    return sms * per_sm;
}

template <class T, class Element>
__global__ void generate_kernel(T* data, u32 size, Element element) {
    if (u32 i = thread_index(); i < size) data[i] = element(i);
}

template <class T, class Element>
__global__ void mismatch_kernel(const T* data, u32 size, Element element, u32* mismatches) {
    if (u32 i = thread_index(); i < size && data[i] != element(i)) atomicAdd(mismatches, 1);
}

// Counts so many bytes of device memory as the peer's for as long as it lives.
class Claim {
public:
    static inline std::size_t total = 0;

    explicit Claim(std::size_t bytes) : bytes_(bytes) { total += bytes_; }
    ~Claim() { total -= bytes_; }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

private:
    std::size_t bytes_;
};

// A buffer is the peer's own, or else the harness's: it holds the input, or serves only to check.
enum class Owner { peer, harness };

// An owned array in device memory. An `Element` is a device function from an index to a `T`.
template <class T>
class Buffer {
public:
    explicit Buffer(std::size_t size, Owner owner = Owner::peer)
        : size_(size), claim_(owner == Owner::peer ? bytes() : 0) {
        CUDA_CHECK(cudaMalloc(&data_, bytes()));
    }
    ~Buffer() { cudaFree(data_); }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;

    T* data() const { return data_; }

    void fill_bytes(u8 byte) { CUDA_CHECK(cudaMemset(data_, byte, bytes())); }

    template <class Element>
    void generate(Element element) {
        generate_kernel<<<blocks_for(size_, 256), 256>>>(data_, size_, element);
        CUDA_CHECK(cudaGetLastError());
    }

    // Exits unless the buffer holds `element(i)` at every index.
    template <class Element>
    void expect(Element element) const {
        Buffer<u32> mismatches(1);
        mismatches.fill_bytes(0);
        mismatch_kernel<<<blocks_for(size_, 256), 256>>>(data_, size_, element, mismatches.data());
        CUDA_CHECK(cudaGetLastError());
        if (u32 count = mismatches.to_host()[0]) fail(std::to_string(count) + " wrong results");
    }

    std::vector<T> to_host() const {
        std::vector<T> host(size_);
        CUDA_CHECK(cudaMemcpy(host.data(), data_, bytes(), cudaMemcpyDeviceToHost));
        return host;
    }

private:
    std::size_t bytes() const { return sizeof(T) * size_; }

    T* data_ = nullptr;
    std::size_t size_;
    Claim claim_;
};

// A median time, and the device memory beyond the input that the peer held meanwhile.
struct Timing {
    float ms = std::numeric_limits<float>::infinity();
    std::size_t bytes = 0;
};

// Times `work`, which must not allocate, after one warm-up. `prepare` runs to completion before
// each run, outside the time.
template <class Prepare, class Work>
Timing measure(Prepare prepare, Work work, int runs = 7) {
    cudaEvent_t start, stop;
    CUDA_CHECK(cudaEventCreate(&start));
    CUDA_CHECK(cudaEventCreate(&stop));
    std::vector<float> times(1 + runs);
    for (float& ms : times) {
        prepare();
        CUDA_CHECK(cudaDeviceSynchronize());
        CUDA_CHECK(cudaEventRecord(start));
        work();
        CUDA_CHECK(cudaEventRecord(stop));
        CUDA_CHECK(cudaGetLastError());
        CUDA_CHECK(cudaEventSynchronize(stop));
        CUDA_CHECK(cudaEventElapsedTime(&ms, start, stop));
    }
    CUDA_CHECK(cudaEventDestroy(start));
    CUDA_CHECK(cudaEventDestroy(stop));
    std::sort(times.begin() + 1, times.end());
    return {times[1 + runs / 2], Claim::total};
}

// The wall time of `call`, which waits for its result, after one warm-up. `check` gets each
// result, and destroys it, outside the time. `bytes` is the most device memory that a call holds.
template <class Call, class Check>
Timing measure_call(std::size_t bytes, Call call, Check check, int runs = 7) {
    std::vector<float> times(1 + runs);
    for (float& ms : times) {
        CUDA_CHECK(cudaDeviceSynchronize());
        const auto start = std::chrono::steady_clock::now();
        auto result = call();
        ms = std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
        CUDA_CHECK(cudaGetLastError());
        check(std::move(result));
    }
    std::sort(times.begin() + 1, times.end());
    return {times[1 + runs / 2], bytes};
}

// Makes `cudaMallocAsync` keep freed memory for the next allocation.
inline void keep_pooled_memory() {
    cudaMemPool_t pool;
    u64 threshold = std::numeric_limits<u64>::max();
    CUDA_CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CUDA_CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

// An array from the pool of `cudaMallocAsync`, as a call allocates it for its own use or its result.
template <class T>
using Pooled = std::unique_ptr<T[], void (*)(void*)>;

template <class T>
Pooled<T> pooled(std::size_t size) {
    void* data;
    CUDA_CHECK(cudaMallocAsync(&data, sizeof(T) * size, nullptr));
    return {static_cast<T*>(data), [](void* data) { cudaFreeAsync(data, nullptr); }};
}

// The fastest configuration of one case so far.
struct Fastest {
    std::string case_name;
    Timing best = {};
    std::string peer = {};

    // `description` goes into a JSON string as it is, so it holds no quote or backslash.
    void offer(Timing timing, const std::string& description) {
        std::fprintf(stderr, "%s: %.6f ms, %s\n", case_name.c_str(), timing.ms, description.c_str());
        if (timing.ms < best.ms) {
            best = timing;
            peer = description;
        }
    }
};

// Each case by name, with the function that times and offers its configurations.
using Cases = std::map<std::string, void (*)(Fastest&)>;

// Runs the cases named on the command line and prints one JSON line for each.
inline void run_cases(int argc, char** argv, const Cases& cases) {
    const std::vector<std::string> names(argv + 1, argv + argc);
    const auto known = [&](const std::string& name) { return cases.count(name) != 0; };
    if (names.empty() || !std::all_of(names.begin(), names.end(), known)) {
        std::string usage = "expected one or more of these cases:";
        for (const auto& entry : cases) usage += "\n  " + entry.first;
        fail(usage);
    }
    for (const std::string& name : names) {
        Fastest fastest{name};
        cases.at(name)(fastest);
        std::printf("{\"case\":\"%s\",\"peer_ms\":%.6f,\"peer_bytes\":%zu,\"peer\":\"%s\"}\n",
                    name.c_str(), fastest.best.ms, fastest.best.bytes, fastest.peer.c_str());
        std::fflush(stdout);
    }
}
