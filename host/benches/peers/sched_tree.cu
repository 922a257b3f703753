// Peer of `sched.tree`: persistent threads that share one ticket ring.
//
// The ring is longer than the tree, so it never wraps: a push neither waits nor checks, a pop does
// not clear its cell, and a node is its own "full" mark. There is no fence. A warp takes its
// tickets with one add, and a lane whose cell is still empty does not hold up the others.
#include <cuda/atomic>

#include "common.cuh"

namespace {

constexpr u32 CELLS = 1 << 27;
constexpr u32 WARP = 32;
constexpr u32 ALL = ~0u;

// The trees of kernels/src/scheduler/tree.rs. A node is 48 random bits above its depth.
struct Tree {
    u32 fertility, fewest, choices, depth;

    __device__ u32 children(u64 node) const {
        if ((node & 0xFFFF) >= depth || node >> 32 >= fertility) return 0;
        return fewest + ((static_cast<u32>(node) >> 16) * choices >> 16);
    }
};

__host__ __device__ constexpr u64 child(u64 node, u32 index) {
    return (scatter(node + (u64{index + 1} << 16)) & ~u64{0xFFFF}) | ((node + 1) & 0xFFFF);
}

// Words of the counters' buffer, far enough apart for different slices of L2.
enum Counter : u32 { HEAD = 0, TAIL = 4096, FINISHED = 8192, OVER = 12288, COUNTERS };

template <class T>
__device__ auto atomic(T& word) {
    return cuda::atomic_ref<T, cuda::thread_scope_device>(word);
}

__global__ void walk_kernel(Tree tree, u64* cells, u32* counters, u64* all_depths) {
    constexpr auto RELAXED = cuda::memory_order_relaxed;
    const u32 lane = threadIdx.x % WARP;
    u32 ticket = 0, finished = 0, idle_turns = 0;
    u64 depths = 0;
    for (u32 served = ALL;;) {
        if (served) {
            const u32 first = lane == 0 ? atomicAdd(counters + HEAD, __popc(served)) : 0;
            const u32 mine = __shfl_sync(ALL, first, 0) + __popc(served & ((1u << lane) - 1));
            if (served >> lane & 1) ticket = mine;
        }
        const u64 node = atomic(cells[ticket]).load(RELAXED);
        served = __ballot_sync(ALL, node != 0);
        if (!served) {
            // Only idle warps report their counts, and only one compares them with the tail.
            if (++idle_turns % 16 != 0) continue;
            if (lane == 0 && finished) {
                atomic(counters[FINISHED]).fetch_add(finished, cuda::memory_order_release);
            }
            finished = 0;
            if (thread_index() == 0) {
                const u32 done = atomic(counters[FINISHED]).load(cuda::memory_order_acquire);
                if (done == atomic(counters[TAIL]).load(RELAXED)) {
                    atomic(counters[OVER]).store(1, RELAXED);
                }
            }
            if (__any_sync(ALL, atomic(counters[OVER]).load(RELAXED))) break;
            continue;
        }
        idle_turns = 0;
        finished += __popc(served);
        depths += node & 0xFFFF;
        const u32 count = node ? tree.children(node) : 0;
        if (!__any_sync(ALL, count)) continue;
        u32 end = count;
        for (u32 step = 1; step < WARP; step *= 2) {
            const u32 below = __shfl_up_sync(ALL, end, step);
            if (lane >= step) end += below;
        }
        const u32 first = lane == WARP - 1 ? atomicAdd(counters + TAIL, end) : 0;
        const u32 mine = __shfl_sync(ALL, first, WARP - 1) + end - count;
        for (u32 n = 0; n < count; ++n) atomic(cells[mine + n]).store(child(node, n), RELAXED);
    }
    for (u32 step = WARP / 2; step; step /= 2) depths += __shfl_down_sync(ALL, depths, step);
    if (lane == 0) atomic(*all_depths).fetch_add(depths, RELAXED);
}

void walk(Tree tree, const std::vector<u64>& seeds, u32 nodes, u64 sum_of_depths, Fastest& fastest) {
    Buffer<u64> cells(CELLS), depths(1);
    Buffer<u32> counters(COUNTERS);
    const u32 tail = seeds.size();
    const auto prepare = [&] {
        cells.fill_bytes(0);
        depths.fill_bytes(0);
        counters.generate([tail] __device__(u32 i) { return i == TAIL ? tail : 0; });
        CUDA_CHECK(cudaMemcpy(cells.data(), seeds.data(), 8 * tail, cudaMemcpyHostToDevice));
    };
    const u32 most = resident_blocks(walk_kernel, 128);
    for (u32 blocks : {most, most / 2, most / 4, most / 8, most / 16}) {
        const Timing timing = measure(prepare, [&] {
            walk_kernel<<<blocks, 128>>>(tree, cells.data(), counters.data(), depths.data());
        });
        if (counters.to_host()[FINISHED] != nodes || depths.to_host()[0] != sum_of_depths) {
            fail("a node was lost or doubled");
        }
        fastest.offer(timing, "persistent threads on one ticket ring that never wraps, relaxed, " +
                              std::to_string(blocks) + " blocks of 128");
    }
}

void bushy(Fastest& fastest) {
    const u64 root = scatter(u64{5}) & ~u64{0xFFFF};
    walk({1u << 31, 1, 15, 13}, {root}, 104'930'272, 1'329'105'888, fastest);
}

void deep(Fastest& fastest) {
    std::vector<u64> seeds;
    for (u32 n = 0; n < 2000; ++n) seeds.push_back(child(scatter(u64{370}) & ~u64{0xFFFF}, n));
    walk({~0u / 5, 5, 1, 0xFFFF}, seeds, 98'610'085, 640'062'893'165, fastest);
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv, {{"sched.tree", bushy}, {"sched.tree.deep", deep}});
}
