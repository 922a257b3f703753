// What the searches share: the two graphs, and the appending to a frontier.
#pragma once

#include <numeric>

#include "common.cuh"

namespace {

constexpr u32 WARP = 32;
constexpr u32 ALL = ~0u;
constexpr u32 UNREACHED = ~0u;
constexpr u32 SIDE = 4096;
constexpr u32 SCALE = 22;
constexpr u32 EDGES = 16 << SCALE;

// Where each lane's `count` entries go in a frontier, with one add for the warp.
template <bool AT_MOST_ONE>
__device__ u32 append(u32* length, u32 count) {
    const u32 lane = threadIdx.x % WARP;
    u32 end = AT_MOST_ONE ? __popc(__ballot_sync(ALL, count) << (WARP - 1 - lane)) : count;
    for (u32 step = 1; !AT_MOST_ONE && step < WARP; step *= 2) {
        const u32 below = __shfl_up_sync(ALL, end, step);
        if (lane >= step) end += below;
    }
    const u32 first = lane == WARP - 1 && end ? atomicAdd(length, end) : 0;
    return __shfl_sync(ALL, first, WARP - 1) + end - count;
}

// The edges of kernels/src/scheduler/graphs.rs.
__host__ __device__ uint2 rmat_edge(u32 index) {
    u32 a = 0, b = 0;
    for (u32 bit = 0; bit < SCALE; ++bit) {
        const u32 draw = static_cast<u32>(scatter(u64{index} * 32 + bit + 1) >> 32) % 100;
        a = a << 1 | (draw >= 76);
        b = b << 1 | ((draw >= 57 && draw < 76) || draw >= 95);
    }
    const auto mix = [](u32 x) { return (x ^ x >> 11) * 0x9E3779B1u % (1u << SCALE); };
    return {mix(mix(a)), mix(mix(b))};
}

// Advances each vertex's cursor once for each of its edges, and writes the edge there if it can.
__global__ void deal_kernel(bool rmat, u32* cursors, u32* targets) {
    const auto deal = [&](u32 from, u32 to) {
        const u32 place = atomicAdd(cursors + from, 1);
        if (targets) targets[place] = to;
    };
    const u32 i = thread_index();
    if (rmat) {
        const auto [a, b] = rmat_edge(i);
        deal(a, b);
        deal(b, a);
        return;
    }
    if (i / SIDE > 0) deal(i, i - SIDE);
    if (i % SIDE > 0) deal(i, i - 1);
    if (i % SIDE + 1 < SIDE) deal(i, i + 1);
    if (i / SIDE + 1 < SIDE) deal(i, i + SIDE);
}

template <class T>
void upload(T* to, const T* from, u32 count) {
    CUDA_CHECK(cudaMemcpy(to, from, sizeof(T) * count, cudaMemcpyHostToDevice));
}

// The R-MAT graph or the grid, in compressed rows.
struct Graph {
    const u32 vertices, source;
    Buffer<u32> offsets, targets;
    // The source's edges.
    uint2 first;

    explicit Graph(bool rmat)
        : vertices(rmat ? 1 << SCALE : SIDE * SIDE),
          source(rmat ? rmat_edge(0).x : 0),
          offsets(vertices + 1, Owner::harness),
          targets(rmat ? 2 * EDGES : 4 * vertices, Owner::harness) {
        const u32 blocks = (rmat ? EDGES : vertices) / 256;
        offsets.fill_bytes(0);
        deal_kernel<<<blocks, 256>>>(rmat, offsets.data(), nullptr);
        std::vector<u32> starts = offsets.to_host();
        std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
        Buffer<u32> cursors(vertices, Owner::harness);
        upload(offsets.data(), starts.data(), vertices + 1);
        upload(cursors.data(), starts.data(), vertices);
        deal_kernel<<<blocks, 256>>>(rmat, cursors.data(), targets.data());
        first = {starts[source], starts[source + 1]};
    }
};

}  // namespace
