// Peers of `sync.*`: cooperative groups' `grid.sync`, libcu++'s semaphore, and a release flag.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/semaphore>

#include "common.cuh"

namespace {

constexpr u32 BLOCK = 256;
constexpr u32 BARRIERS = 2000;
constexpr u32 LOCKS = 20;
constexpr u32 RALLIES = 2000;

u32 multiprocessors() {
    int count;
    CUDA_CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    return count;
}

template <class... Args>
void launch_together(void (*kernel)(Args...), u32 blocks, u32 threads, Args... args) {
    void* parameters[] = {&args...};
    CUDA_CHECK(cudaLaunchCooperativeKernel(kernel, blocks, threads, parameters));
}

__global__ void barrier_kernel(u32* words) {
    const auto grid = cooperative_groups::this_grid();
    for (u32 round = 1; round < BARRIERS; ++round) grid.sync();
    if (threadIdx.x == 0) atomicAdd(&words[0], 1);
    grid.sync();
    if (threadIdx.x == 0 && words[0] == gridDim.x) atomicAdd(&words[1], 1);
}

template <u32 PER_SM>
void barrier(Fastest& fastest) {
    const u32 blocks = PER_SM * multiprocessors();
    Buffer<u32> words(2);
    const float ms = median_ms([&] { words.fill_bytes(0); },
                               [&] { launch_together(barrier_kernel, blocks, BLOCK, words.data()); });
    if (words.to_host() != std::vector{blocks, blocks}) fail("a block passed the barrier early");
    fastest.offer(ms, "cooperative groups grid.sync");
}

using Lock = cuda::binary_semaphore<cuda::thread_scope_device>;

__global__ void open_kernel(Lock* lock) { new (lock) Lock(1); }

__global__ void increment_kernel(Lock* lock, u32* count) {
    if (threadIdx.x != 0) return;
    for (u32 round = 0; round < LOCKS; ++round) {
        lock->acquire();
        ++*count;
        lock->release();
    }
}

void mutex(Fastest& fastest) {
    const u32 blocks = 8 * multiprocessors();
    for (u32 gap : {4, 1024}) {
        Buffer<u32> words(gap + 1);
        const auto lock = reinterpret_cast<Lock*>(words.data());
        const auto prepare = [&] {
            words.fill_bytes(0);
            open_kernel<<<1, 1>>>(lock);
        };
        const float ms =
            median_ms(prepare, [&] { increment_kernel<<<blocks, BLOCK>>>(lock, words.data() + gap); });
        if (words.to_host()[gap] != blocks * LOCKS) fail("an increment was lost");
        fastest.offer(ms, "cuda::binary_semaphore, unfair, " + std::to_string(4 * gap) +
                              " bytes from its word");
    }
}

// Each block's message is 16 bytes, with its flag behind them.
__global__ void rally_kernel(uint4* slots, u32 gap, u32* sums) {
    const u32 me = blockIdx.x;
    uint4 *mine = slots + me * gap, *theirs = slots + (1 - me) * gap;
    using Flag = cuda::atomic_ref<u32, cuda::thread_scope_device>;
    uint4 ball = {};
    for (u32 round = 1; round <= RALLIES; ++round) {
        const auto send = [&] {
            *theirs = make_uint4(ball.x + 1, ball.y + 1, ball.z + 1, ball.w + 1);
            Flag(theirs[1].x).store(round, cuda::memory_order_release);
        };
        if (me == 0) send();
        while (Flag(mine[1].x).load(cuda::memory_order_acquire) != round) {}
        ball = *mine;
        if (me == 1) send();
    }
    sums[me] = ball.x + ball.y + ball.z + ball.w;
}

void message(Fastest& fastest) {
    for (u32 gap : {2, 8, 256}) {
        Buffer<uint4> slots(2 * gap);
        Buffer<u32> sums(2);
        const float ms =
            median_ms([&] { slots.fill_bytes(0); },
                      [&] { launch_together(rally_kernel, 2, 1, slots.data(), gap, sums.data()); });
        if (sums.to_host() != std::vector{8 * RALLIES, 8 * RALLIES - 4}) fail("a wrong message");
        fastest.offer(ms, "data, then a release flag; slots " + std::to_string(16 * gap) +
                              " bytes apart");
    }
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv,
              {{"sync.barrier.132", barrier<1>},
               {"sync.barrier.1056", barrier<8>},
               {"sync.mutex.1056", mutex},
               {"sync.message", message},
               {"sync.message.mailbox", message}});
}
