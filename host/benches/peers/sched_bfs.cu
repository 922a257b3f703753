// Peers of `sched.bfs.*`: top-down frontier search, level by level.
//
// A frontier holds ranges of edges, so a level starts with no load of offsets. Small vertices get
// a thread each, and large ones a warp. All loads of one kind are under way before any is used.
#include <cooperative_groups.h>

#include <cuda/atomic>

#include "graph.cuh"

namespace {

// The least degree of a large vertex.
constexpr u32 LARGE = 16;

// The lengths of one level's two frontiers. Three take turns: in use, filling, and being cleared.
struct alignas(1024) Level {
    u32 small, large, distance;
};

struct Search {
    const u32* __restrict__ offsets;
    const u32* __restrict__ targets;
    u32* distances;
    Level* levels;
    // Two halves each, of `room` ranges, for even and odd levels.
    uint2* small;
    uint2* large;
    u32 room;
    // A large vertex is cut into ranges of this many edges.
    u32 piece;
};

// The whole warp calls it. Each lane follows `DEPTH` edges, `stride` apart. With `HUBS` most lead
// nowhere new, so a cached load comes first. Without, latency is all, and nothing waits for a test.
template <bool HUBS, u32 DEPTH>
__device__ void follow(const Search& s, u32 turn, u32 distance, u32 start, u32 end, u32 stride) {
    u32 vertex[DEPTH], known[DEPTH];
    uint2 range[DEPTH];
    const auto range_of = [&](u32 v) { return uint2{__ldg(s.offsets + v), __ldg(s.offsets + v + 1)}; };
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        vertex[n] = start + n * stride < end ? __ldg(s.targets + start + n * stride) : UNREACHED;
    }
    bool hopeful = false;
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        known[n] = vertex[n] == UNREACHED ? 0 : HUBS ? s.distances[vertex[n]] : UNREACHED;
        hopeful |= known[n] == UNREACHED;
    }
    if (HUBS && !__any_sync(ALL, hopeful)) return;
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        range[n] = {0, 0};
        if (known[n] == UNREACHED) {
            known[n] = atomicMin(s.distances + vertex[n], distance);
            range[n] = range_of(vertex[n]);
        }
    }
    u32 small = 0, large = 0;
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        if (known[n] != UNREACHED) range[n].y = range[n].x;
        const u32 degree = range[n].y - range[n].x;
        if (HUBS && degree >= LARGE) {
            large += (degree - 1) / s.piece + 1;
        } else {
            small += degree != 0;
        }
    }
    Level& next = s.levels[(turn + 1) % 3];
    const u32 half = (turn + 1) % 2 * s.room;
    small = half + append<DEPTH == 1>(&next.small, small);
    if (HUBS) large = half + append<false>(&next.large, large);
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        const auto [first, last] = range[n];
        if (HUBS && last - first >= LARGE) {
            for (u32 at = first; at < last; at += s.piece) {
                s.large[large++] = {at, min(last, at + s.piece)};
            }
        } else if (first != last) {
            s.small[small++] = range[n];
        }
    }
}

// Expands one level, and returns whether it had a vertex. Only `turn` modulo 6 matters.
template <bool HUBS, u32 DEPTH>
__device__ bool expand(const Search& s, u32 turn) {
    const u32 threads = gridDim.x * blockDim.x, lane = threadIdx.x % WARP, half = turn % 2 * s.room;
    // The threads that share a small vertex.
    constexpr u32 SHARE = DEPTH == 1 ? 4 : 1;
    // The first entry is loaded together with the length that says whether it is one.
    uint2 range = __ldcg(s.small + half + thread_index() / SHARE);
    const uint4 level = __ldcg(reinterpret_cast<const uint4*>(s.levels + turn % 3));
    const u32 small = level.x, large = level.y, distance = level.z + 1;
    if (thread_index() == 0) {
        s.levels[(turn + 1) % 3].distance = distance;
        s.levels[(turn + 2) % 3].small = s.levels[(turn + 2) % 3].large = 0;
    }
    for (u32 i = thread_index() / WARP; HUBS && i < large; i += threads / WARP) {
        const auto [start, end] = __ldcg(s.large + half + i);
        u32 at = start;
        for (; at + 2 * WARP < end; at += DEPTH * WARP) {
            follow<HUBS, DEPTH>(s, turn, distance, at + lane, end, WARP);
        }
        if (at < end) follow<HUBS, 2>(s, turn, distance, at + lane, end, WARP);
    }
    for (u32 i = thread_index(); i - lane < small * SHARE; i += threads) {
        if (i >= threads) range = __ldcg(s.small + half + i / SHARE);
        if (i >= small * SHARE) range = {0, 0};
        for (u32 at = range.x + i % SHARE; __any_sync(ALL, at < range.y); at += 4) {
            follow<HUBS, 4 / SHARE>(s, turn, distance, at, range.y, 1);
        }
    }
    return small + large != 0;
}

template <bool HUBS, u32 DEPTH>
__global__ void level_kernel(Search s, u32 turn) {
#if __CUDA_ARCH__ >= 900
    // These do nothing unless the launch may overlap the one before.
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    expand<HUBS, DEPTH>(s, turn);
}

template <bool HUBS, u32 DEPTH>
__global__ void cooperative_kernel(Search s) {
    for (u32 turn = 0; expand<HUBS, DEPTH>(s, turn); ++turn) cooperative_groups::this_grid().sync();
}

struct Problem : Graph {
    Buffer<u32> distances;
    Buffer<Level> levels{3};
    Buffer<uint2> small, large;
    Search search;

    explicit Problem(bool rmat)
        : Graph(rmat),
          distances(vertices),
          small(2 * vertices),
          large(rmat ? 2 * vertices : 1),
          search{offsets.data(), targets.data(), distances.data(), levels.data(),
                 small.data(),   large.data(),   vertices,         EDGES} {}

    void prepare() {
        const u32 at = source;
        distances.generate([at] __device__(u32 i) { return i == at ? 0 : UNREACHED; });
        const bool is_large = first.y - first.x >= LARGE;
        std::vector<uint2> ranges;
        for (u32 edge = first.x; edge < first.y; edge += search.piece) {
            ranges.push_back({edge, std::min(first.y, edge + search.piece)});
        }
        const u32 count = ranges.size();
        const Level start[3] = {{is_large ? 0 : count, is_large ? count : 0, 0}};
        upload(levels.data(), start, 3);
        upload((is_large ? large : small).data(), ranges.data(), count);
    }

    // Exits unless each vertex but the source is one further than its nearest neighbour.
    void check() {
        const Search s = search;
        const u32 at = source;
        distances.expect([s, at] __device__(u32 v) {
            u32 nearest = UNREACHED - 1;
            for (u32 edge = s.offsets[v]; edge < s.offsets[v + 1]; ++edge) {
                nearest = min(nearest, s.distances[s.targets[edge]]);
            }
            return v == at ? 0 : nearest + 1;
        });
    }

    template <class Work>
    void offer(Fastest& fastest, const std::string& description, Work work) {
        const Timing timing = measure([&] { prepare(); }, work, 5);
        check();
        const std::string hubs = ", hubs cut into " + std::to_string(search.piece) + " edges";
        fastest.offer(timing, search.piece < EDGES ? description + hubs : description);
    }
};

std::string shape(u32 blocks, u32 block, u32 depth) {
    return ", " + std::to_string(blocks) + " blocks of " + std::to_string(block) + ", " +
           std::to_string(depth) + " loads in flight";
}

// Launches `batch` levels between two looks at the frontier's length: one by one, or as a CUDA
// graph, whose kernels may also start before their predecessors have ended.
template <bool HUBS, u32 DEPTH>
void by_launches(Problem& problem, u32 blocks, u32 block, u32 batch, Fastest& fastest) {
    cudaStream_t stream;
    Level* seen;
    CUDA_CHECK(cudaStreamCreate(&stream));
    CUDA_CHECK(cudaMallocHost(&seen, sizeof(Level)));
    const auto enqueue = [&](u32 turn, u32 count, bool overlap) {
        cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
        early.val.programmaticStreamSerializationAllowed = 1;
        const cudaLaunchConfig_t config{blocks, block, 0, stream, &early, overlap};
        for (u32 n = 0; n < count; ++n) {
            CUDA_CHECK(cudaLaunchKernelEx(&config, level_kernel<HUBS, DEPTH>, problem.search, turn + n));
        }
        const Level* next = problem.levels.data() + (turn + count) % 3;
        CUDA_CHECK(cudaMemcpyAsync(seen, next, 8, cudaMemcpyDeviceToHost, stream));
    };
    const auto goes_on = [&] {
        CUDA_CHECK(cudaStreamSynchronize(stream));
        return seen->small + seen->large != 0;
    };
    const std::string name = "one launch per level, ", tail = shape(blocks, block, DEPTH);
    problem.offer(fastest, name + "each read back" + tail, [&] {
        u32 turn = 0;
        do enqueue(turn++, 1, false);
        while (goes_on());
    });
    for (bool overlap : {false, true}) {
        cudaGraph_t graph;
        cudaGraphExec_t replay;
        CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        enqueue(0, batch, overlap);
        CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
        CUDA_CHECK(cudaGraphInstantiate(&replay, graph));
        const std::string how = "CUDA graphs of " + std::to_string(batch) + " levels" +
                                (overlap ? " with programmatic dependent launch" : "");
        problem.offer(fastest, name + how + tail, [&] {
            do CUDA_CHECK(cudaGraphLaunch(replay, stream));
            while (goes_on());
        });
        CUDA_CHECK(cudaGraphExecDestroy(replay));
        CUDA_CHECK(cudaGraphDestroy(graph));
    }
    CUDA_CHECK(cudaFreeHost(seen));
    CUDA_CHECK(cudaStreamDestroy(stream));
}

template <bool HUBS, u32 DEPTH>
void by_grid_sync(Problem& problem, u32 blocks, u32 block, Fastest& fastest) {
    void* args[] = {&problem.search};
    problem.offer(fastest, "one cooperative launch with grid.sync" + shape(blocks, block, DEPTH), [&] {
        CUDA_CHECK(cudaLaunchCooperativeKernel(cooperative_kernel<HUBS, DEPTH>, blocks, block, args));
    });
}

template <bool COOPERATIVE>
void grid(Fastest& fastest) {
    Problem problem(false);
    // The widest level has `SIDE` vertices. Each gets one thread, or four.
    for (u32 block : {32, 64}) {
        if (COOPERATIVE) {
            by_grid_sync<false, 4>(problem, SIDE / block, block, fastest);
            by_grid_sync<false, 1>(problem, SIDE / block, 4 * block, fastest);
        } else {
            by_launches<false, 4>(problem, SIDE / block, block, 510, fastest);
            by_launches<false, 1>(problem, SIDE / block, 4 * block, 510, fastest);
        }
    }
}

template <bool COOPERATIVE, u32 DEPTH>
void rmat_at_depth(Problem& problem, Fastest& fastest) {
    if (COOPERATIVE) {
        const u32 blocks = resident_blocks(cooperative_kernel<true, DEPTH>, 256);
        by_grid_sync<true, DEPTH>(problem, blocks, 256, fastest);
    } else {
        // With more blocks than are resident, the card evens out the warps' loads.
        for (u32 waves : {1, 8}) {
            const u32 blocks = waves * resident_blocks(level_kernel<true, DEPTH>, 128);
            by_launches<true, DEPTH>(problem, blocks, 128, 6, fastest);
        }
    }
}

// Hubs are cut into pieces, as in our search. A warp for each whole hub takes three times as long.
template <bool COOPERATIVE>
void rmat(Fastest& fastest) {
    Problem problem(true);
    for (u32 piece : {256, 1024}) {
        problem.search.piece = piece;
        rmat_at_depth<COOPERATIVE, 8>(problem, fastest);
        rmat_at_depth<COOPERATIVE, 16>(problem, fastest);
        rmat_at_depth<COOPERATIVE, 32>(problem, fastest);
    }
}

// The fastest of both ways to go from level to level.
template <void (*BY_LAUNCHES)(Fastest&), void (*BY_GRID_SYNC)(Fastest&)>
void either(Fastest& fastest) {
    BY_LAUNCHES(fastest);
    BY_GRID_SYNC(fastest);
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv,
              {{"sched.bfs.grid", either<grid<false>, grid<true>>},
               {"sched.bfs.grid.cooperative", grid<true>},
               {"sched.bfs.rmat", either<rmat<false>, rmat<true>>},
               {"sched.bfs.rmat.cooperative", rmat<true>}});
}
