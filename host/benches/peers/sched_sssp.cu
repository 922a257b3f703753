// Peers of `sched.sssp.*`: the near-far method of Davidson, Baxter, Garland and Owens.
//
// Each launch either relaxes the near frontier or, if that is empty, raises the threshold by a step
// and splits the far pile. The device decides which, so launches can be replayed as a CUDA graph.
// Small vertices get a thread or four each, and large ones a warp for each piece.
#include "graph.cuh"

namespace {

// The least degree of a large vertex, and the edges of one of its pieces.
constexpr u32 LARGE = 16;
constexpr u32 PIECE = 256;
// The entries of each frontier and pile.
constexpr u32 ROOM = 1 << 24;

// A range of edges from one vertex, and that vertex's distance when it was found.
struct alignas(16) Visit {
    u32 start, end, vertex, distance;
};

// The state that one launch starts from. Three take turns: in use, filling, and being cleared.
struct alignas(1024) Level {
    u32 small, large, threshold, phase;
    // The far pile's length before the launch that filled this, and what that launch added.
    u32 far, more_far;
};

struct Search {
    const u32* __restrict__ offsets;
    const u32* __restrict__ targets;
    const u32* __restrict__ weights;
    u32* distances;
    Level* levels;
    // Two halves each: for even and odd launches, or phases.
    Visit *small, *large, *far;
    u32 step;
};

// Where one launch puts what it finds.
struct Sink {
    Level* next;
    Visit *small, *large, *far;
    u32 threshold;
};

// The whole warp calls it. An empty visit is dropped.
template <bool HUBS>
__device__ void put(const Sink& to, Visit visit) {
    const u32 degree = visit.end - visit.start;
    const bool is_far = degree != 0 && visit.distance > to.threshold;
    const bool is_large = HUBS && degree >= LARGE && !is_far, is_small = degree != 0 && !is_far && !is_large;
    // Two lanes add for the warp, in one instruction.
    const u32 lane = threadIdx.x % WARP, smalls = __ballot_sync(ALL, is_small), fars = __ballot_sync(ALL, is_far);
    const u32 count = __popc(lane == 0 ? smalls : lane == 1 ? fars : 0);
    const u32 first = count ? atomicAdd(lane == 0 ? &to.next->small : &to.next->more_far, count) : 0;
    const u32 place = __shfl_sync(ALL, first, is_far) + __popc((is_far ? fars : smalls) & ((1u << lane) - 1));
    if (is_small || is_far) (is_far ? to.far : to.small)[place] = visit;
    if (HUBS && __any_sync(ALL, is_large)) {
        u32 large = append<false>(&to.next->large, is_large ? (degree - 1) / PIECE + 1 : 0);
        for (u32 at = visit.start; is_large && at < visit.end; at += PIECE) {
            to.large[large++] = {at, min(visit.end, at + PIECE), visit.vertex, visit.distance};
        }
    }
}

// The whole warp calls it. Each lane follows `DEPTH` edges, `stride` apart. With `HUBS` most lead
// nowhere new, so a cached load comes first. Without, latency is all, and nothing waits for a test.
template <bool HUBS, u32 DEPTH>
__device__ void follow(const Search& s, const Sink& to, Visit from, u32 start, u32 stride) {
    u32 vertex[DEPTH], distance[DEPTH], known[DEPTH];
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        const u32 edge = start + n * stride;
        vertex[n] = edge < from.end ? __ldg(s.targets + edge) : 0;
        distance[n] = edge < from.end ? from.distance + __ldg(s.weights + edge) : UNREACHED;
    }
    const bool is_current = start < from.end && __ldcg(s.distances + from.vertex) == from.distance;
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) {
        known[n] = !is_current || distance[n] == UNREACHED ? 0 : HUBS ? s.distances[vertex[n]] : UNREACHED;
    }
    u32 hopeful = 0;
#pragma unroll
    for (u32 n = 0; n < DEPTH; ++n) hopeful |= u32{distance[n] < known[n]} << n;
    while (__any_sync(ALL, hopeful)) {
        Visit found{0, 0, vertex[0], distance[0]};
        if (hopeful) {
            const u32 n = __ffs(hopeful) - 1;
            hopeful &= hopeful - 1;
#pragma unroll
            for (u32 k = 1; k < DEPTH; ++k) {
                if (k == n) found.vertex = vertex[k], found.distance = distance[k];
            }
            const u32 before = atomicMin(s.distances + found.vertex, found.distance);
            found.start = __ldg(s.offsets + found.vertex);
            found.end = __ldg(s.offsets + found.vertex + 1);
            if (before <= found.distance) found.end = found.start;
        }
        put<HUBS>(to, found);
    }
}

__device__ Visit load(const Visit* visit) {
    const uint4 words = __ldcg(reinterpret_cast<const uint4*>(visit));
    return {words.x, words.y, words.z, words.w};
}

// Only `turn` modulo 6 matters.
template <bool HUBS>
__global__ void level_kernel(Search s, u32 turn) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    // The threads that share a small vertex.
    constexpr u32 SHARE = HUBS ? 1 : 4;
    const u32 threads = gridDim.x * blockDim.x, lane = threadIdx.x % WARP;
    const u32 half = turn % 2 * ROOM, other = ROOM - half;
    // The first entry is loaded together with the length that says whether it is one.
    Visit visit = load(s.small + half + thread_index() / SHARE);
    const Level* now = s.levels + turn % 3;
    const auto [small, large, threshold, phase] = __ldcg(reinterpret_cast<const uint4*>(now));
    const uint2 piles = __ldcg(reinterpret_cast<const uint2*>(&now->far));
    const u32 far = piles.x + piles.y, splits = small + large == 0, kept = splits ? 0 : far;
    const Sink to{s.levels + (turn + 1) % 3, s.small + other, s.large + other,
                  s.far + (phase + splits) % 2 * ROOM + kept, threshold + splits * s.step};
    if (thread_index() == 0) {
        if (max(far, max(small, large)) > ROOM / 2) __trap();
        to.next->threshold = to.threshold, to.next->phase = phase + splits, to.next->far = kept;
        Level& later = s.levels[(turn + 2) % 3];
        later.small = later.large = later.more_far = 0;
    }
    for (u32 i = thread_index(); splits && i - lane < far; i += threads) {
        visit = i < far ? load(s.far + phase % 2 * ROOM + i) : Visit{};
        if (i < far && __ldcg(s.distances + visit.vertex) != visit.distance) visit.end = visit.start;
        put<HUBS>(to, visit);
    }
    for (u32 i = thread_index() / WARP; HUBS && i < large; i += threads / WARP) {
        const Visit piece = load(s.large + half + i);
        if (piece.end - piece.start <= 2 * WARP) {
            follow<HUBS, 2>(s, to, piece, piece.start + lane, WARP);
        } else {
            follow<HUBS, PIECE / WARP>(s, to, piece, piece.start + lane, WARP);
        }
    }
    for (u32 i = thread_index(); i - lane < small * SHARE; i += threads) {
        if (i >= threads) visit = load(s.small + half + i / SHARE);
        if (i >= small * SHARE) visit = {};
        for (u32 at = visit.start + i % SHARE; __any_sync(ALL, at < visit.end); at += 4) {
            follow<HUBS, 4 / SHARE>(s, to, visit, at, 1);
        }
    }
}

// The weights of kernels/src/scheduler/graphs.rs.
__global__ void weigh_kernel(const u32* offsets, const u32* targets, u32* weights) {
    const u64 from = thread_index();
    for (u32 edge = offsets[from]; edge < offsets[from + 1]; ++edge) {
        const u64 to = targets[edge];
        weights[edge] = 1 + static_cast<u32>(scatter(min(from, to) << 32 | max(from, to)) >> 32) % 1000;
    }
}

struct Problem : Graph {
    Buffer<u32> weights, distances;
    Buffer<Level> levels{3};
    Buffer<Visit> small{2 * ROOM}, large, far{2 * ROOM};
    Search search;

    explicit Problem(bool rmat)
        : Graph(rmat),
          weights(rmat ? 2 * EDGES : 4 * vertices, Owner::harness),
          distances(vertices),
          large(rmat ? 2 * ROOM : 1),
          search{offsets.data(), targets.data(), weights.data(), distances.data(), levels.data(),
                 small.data(),   large.data(),   far.data(),     0} {
        weigh_kernel<<<vertices / 256, 256>>>(offsets.data(), targets.data(), weights.data());
    }

    // The source starts in the far pile.
    void prepare() {
        const u32 at = source;
        distances.generate([at] __device__(u32 i) { return i == at ? 0 : UNREACHED; });
        const Level start[3] = {{0, 0, 0, 0, 1, 0}};
        const Visit visit{first.x, first.y, source, 0};
        upload(levels.data(), start, 3);
        upload(far.data(), &visit, 1);
    }

    // Exits unless each vertex but the source has the least distance over its edges.
    void check() {
        const Search s = search;
        const u32 at = source;
        distances.expect([s, at] __device__(u32 v) {
            u64 least = UNREACHED;
            for (u32 edge = s.offsets[v]; edge < s.offsets[v + 1]; ++edge) {
                least = min(least, u64{s.distances[s.targets[edge]]} + s.weights[edge]);
            }
            return v == at ? 0 : static_cast<u32>(least);
        });
    }
};

// Replays graphs of `batch` launches, each of which may start before the last has ended, until
// no vertex is left.
template <bool HUBS>
void replay(Problem& problem, u32 blocks, u32 block, u32 batch, Fastest& fastest) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t launches;
    Level* seen;
    CUDA_CHECK(cudaStreamCreate(&stream));
    CUDA_CHECK(cudaMallocHost(&seen, sizeof(Level)));
    cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{blocks, block, 0, stream, &early, 1};
    CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (u32 turn = 0; turn < batch; ++turn) {
        CUDA_CHECK(cudaLaunchKernelEx(&config, level_kernel<HUBS>, problem.search, turn));
    }
    CUDA_CHECK(cudaMemcpyAsync(seen, problem.levels.data(), 24, cudaMemcpyDeviceToHost, stream));
    CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
    CUDA_CHECK(cudaGraphInstantiate(&launches, graph));
    const auto work = [&] {
        do {
            CUDA_CHECK(cudaGraphLaunch(launches, stream));
            CUDA_CHECK(cudaStreamSynchronize(stream));
        } while (seen->small + seen->large + seen->far + seen->more_far != 0);
    };
    const Timing timing = measure([&] { problem.prepare(); }, work, 5);
    problem.check();
    fastest.offer(timing, "near-far with a step of " + std::to_string(problem.search.step) +
                              ", CUDA graphs of " + std::to_string(batch) + " levels" +
                              " with programmatic dependent launch, " +
                              std::to_string(blocks) + " blocks of " + std::to_string(block));
    CUDA_CHECK(cudaGraphExecDestroy(launches));
    CUDA_CHECK(cudaGraphDestroy(graph));
    CUDA_CHECK(cudaFreeHost(seen));
    CUDA_CHECK(cudaStreamDestroy(stream));
}

// The steps lie around the best one for an H100.
void grid(Fastest& fastest) {
    Problem problem(false);
    for (u32 step : {4000, 8000, 16000}) {
        problem.search.step = step;
        for (u32 blocks : {132, 264}) replay<false>(problem, blocks, 256, 510, fastest);
    }
}

void rmat(Fastest& fastest) {
    Problem problem(true);
    const u32 resident = resident_blocks(level_kernel<true>, 256);
    for (u32 step : {8, 12, 16, 24, 32}) {
        problem.search.step = step;
        for (u32 waves : {1, 4}) replay<true>(problem, waves * resident, 256, 24, fastest);
    }
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv, {{"sched.sssp.grid", grid}, {"sched.sssp.rmat", rmat}});
}
