// Peers of `sync.*`: cooperative groups' `grid.sync`, libcu++'s semaphore, and messages by a
// release flag or in one 16-byte word.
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
    const Timing timing = measure([&] { words.fill_bytes(0); },
                               [&] { launch_together(barrier_kernel, blocks, BLOCK, words.data()); });
    if (words.to_host() != std::vector{blocks, blocks}) fail("a block passed the barrier early");
    fastest.offer(timing, "cooperative groups grid.sync");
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
        const Timing timing =
            measure(prepare, [&] { increment_kernel<<<blocks, BLOCK>>>(lock, words.data() + gap); });
        if (words.to_host()[gap] != blocks * LOCKS) fail("an increment was lost");
        fastest.offer(timing, "cuda::binary_semaphore, unfair, " + std::to_string(4 * gap) +
                              " bytes from its word");
    }
}

// Each block's message is `PARTS` times 16 bytes, with its flag behind them.
template <u32 PARTS>
__global__ void flag_kernel(uint4* slots, u32 gap, u32* sums) {
    const u32 me = blockIdx.x;
    uint4 *mine = slots + me * gap, *theirs = slots + (1 - me) * gap;
    using Flag = cuda::atomic_ref<u32, cuda::thread_scope_device>;
    uint4 ball[PARTS] = {};
    for (u32 round = 1; round <= RALLIES; ++round) {
        const auto send = [&] {
            for (u32 n = 0; n < PARTS; ++n) {
                theirs[n] = make_uint4(ball[n].x + 1, ball[n].y + 1, ball[n].z + 1, ball[n].w + 1);
            }
            Flag(theirs[PARTS].x).store(round, cuda::memory_order_release);
        };
        if (me == 0) send();
        while (Flag(mine[PARTS].x).load(cuda::memory_order_acquire) != round) {}
        for (u32 n = 0; n < PARTS; ++n) ball[n] = mine[n];
        if (me == 1) send();
    }
    u32 sum = 0;
    for (const uint4& part : ball) sum += part.x + part.y + part.z + part.w;
    sums[me] = sum / PARTS;
}

// Each block's message is one relaxed 16-byte word, which it polls until that changes.
__global__ void word_kernel(uint4* slots, u32 gap, u32* sums) {
    const u32 me = blockIdx.x;
    const u64 mine = __cvta_generic_to_global(slots + me * gap);
    const u64 theirs = __cvta_generic_to_global(slots + (1 - me) * gap);
    uint4 ball = {};
    const auto send = [&] {
        asm volatile("{ .reg .b128 w; mov.b128 w, {%0, %1, %2, %3}; st.relaxed.gpu.global.b128 [%4], w; }"
                     :: "r"(ball.x + 1), "r"(ball.y + 1), "r"(ball.z + 1), "r"(ball.w + 1), "l"(theirs)
                     : "memory");
    };
    for (u32 round = 1; round <= RALLIES; ++round) {
        if (me == 0) send();
        for (const u32 last = ball.x; ball.x == last;) {
            asm volatile("{ .reg .b128 w; ld.relaxed.gpu.global.b128 w, [%4]; mov.b128 {%0, %1, %2, %3}, w; }"
                         : "=r"(ball.x), "=r"(ball.y), "=r"(ball.z), "=r"(ball.w) : "l"(mine) : "memory");
        }
        if (me == 1) send();
    }
    sums[me] = ball.x + ball.y + ball.z + ball.w;
}

// The two blocks' slots lie `gap` times 16 bytes apart.
void time_rally(void (*kernel)(uint4*, u32, u32*), u32 gap, const std::string& method, Fastest& fastest) {
    Buffer<uint4> slots(2 * gap);
    Buffer<u32> sums(2);
    const Timing timing = measure([&] { slots.fill_bytes(0); },
                                  [&] { launch_together(kernel, 2, 1, slots.data(), gap, sums.data()); });
    if (sums.to_host() != std::vector{8 * RALLIES, 8 * RALLIES - 4}) fail("a wrong message");
    fastest.offer(timing, method + "; slots " + std::to_string(16 * gap) + " bytes apart");
}

// A message that orders other memory too, as a mailbox's does.
void ordered_message(Fastest& fastest) {
    for (u32 gap : {2, 8, 256}) time_rally(flag_kernel<1>, gap, "data, then a release flag", fastest);
}

// The same with 64 bytes.
void long_message(Fastest& fastest) {
    for (u32 gap : {5, 8, 256}) time_rally(flag_kernel<4>, gap, "data, then a release flag", fastest);
}

// A message that need order nothing else, as a relaxed cell's.
void any_message(Fastest& fastest) {
    ordered_message(fastest);
    for (u32 gap : {1, 2, 8, 256}) time_rally(word_kernel, gap, "one relaxed 16-byte word", fastest);
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv,
              {{"sync.barrier.132", barrier<1>},
               {"sync.barrier.1056", barrier<8>},
               {"sync.mutex.1056", mutex},
               {"sync.message", any_message},
               {"sync.message.channel", long_message},
               {"sync.message.mailbox", ordered_message}});
}
