// Peers of `join.*`: whole calls, from two columns of keys to two of row numbers. They are told
// how many rows each key of the build side has.
#include <cuco/static_map.cuh>
#include <cuco/static_set.cuh>
#include <thrust/iterator/zip_iterator.h>

#include "group.cuh"

namespace {

constexpr u32 ABSENT = ~0u;

// The input of cases/join.rs.
struct Sides {
    Input probe, build;
    u32 repeats;

    Sides(u32 rows, u32 build_rows, u32 repeats, Input::Pattern pattern)
        : probe{rows, build_rows / repeats}, build{build_rows, build_rows / repeats}, repeats(repeats) {
        generate(pattern);
    }

    void generate(Input::Pattern pattern) {
        probe.generate(pattern);
        build.keys.generate([keys = build.groups] __device__(u32 row) { return scatter(row % keys + 1); });
    }
};

struct Pairs {
    Pooled<u32> left, right;
    u32 size;

    explicit Pairs(u32 size) : left(pooled<u32>(size)), right(pooled<u32>(size)), size(size) {}
};

template <class Call>
void with_scratch(Call call) {
    std::size_t bytes = 0;
    CUDA_CHECK(call(nullptr, bytes));
    CUDA_CHECK(call(pooled<u8>(bytes).get(), bytes));
}

u32 fetch(const u32* word) {
    u32 value;
    CUDA_CHECK(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

Pooled<u32> zeroed(u32 size) {
    auto words = pooled<u32>(size);
    CUDA_CHECK(cudaMemsetAsync(words.get(), 0, sizeof(u32) * size));
    return words;
}

struct KeyAndRow {
    const u32* keys;
    __device__ cuco::pair<u32, u32> operator()(u32 row) const { return {keys[row], row}; }
};

struct IsMatched {
    template <class Pair>
    __device__ bool operator()(Pair pair) const { return cuda::std::get<1>(pair) != ABSENT; }
};

template <int GROUP, int BUCKET>
Pairs by_map(const Sides& sides) {
    cuco::static_map<u32, u32, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<u32>,
                     cuco::linear_probing<GROUP, cuco::default_hash_function<u32>>,
                     cuco::cuda_allocator<cuco::pair<u32, u32>>, cuco::storage<BUCKET>>
        map(2 * sides.build.size, cuco::empty_key<u32>{0}, cuco::empty_value<u32>{ABSENT});
    const thrust::counting_iterator<u32> numbers(0);
    const auto entries = thrust::make_transform_iterator(numbers, KeyAndRow{sides.build.keys.data()});
    map.insert_async(entries, entries + sides.build.size);
    const u32 rows = sides.probe.size;
    const auto found = pooled<u32>(rows), count = pooled<u32>(1);
    map.find_async(sides.probe.keys.data(), sides.probe.keys.data() + rows, found.get());
    Pairs pairs(rows);
    with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, thrust::make_zip_iterator(numbers, found.get()),
                                     thrust::make_zip_iterator(pairs.left.get(), pairs.right.get()), count.get(),
                                     int(rows), IsMatched{});
    });
    pairs.size = fetch(count.get());
    return pairs;
}

// Pairs `row` with `count` rows of `runs`. The warp's lanes write side by side, from `place` on.
__device__ void write_runs(u32 row, const u32* run, u32 count, u32& place, u32* left, u32* right) {
    for (u32 turn = 0; const u32 busy = __ballot_sync(~0u, turn < count); ++turn) {
        if (turn < count) {
            const u32 mine = place + __popc(busy & ((1u << threadIdx.x % 32) - 1));
            left[mine] = row;
            right[mine] = run[turn];
        }
        place += __popc(busy);
    }
}

constexpr u32 THREADS = 256, EACH = 4, TILE = THREADS * EACH;

// Counts the pairs of one tile of probing rows, and writes them if there is a `left`.
// `run_of(i)` gives where the matches of probing row `i` start in `runs`, and how many it has.
template <class RunOf>
__global__ void expand_kernel(u32 rows, const u32* numbers, RunOf run_of, const u32* runs, u32* total, u32* left, u32* right) {
    __shared__ u32 in_block, first;
    if (threadIdx.x == 0) in_block = 0;
    __syncthreads();
    const auto index = [](u32 nth) { return blockIdx.x * TILE + nth * THREADS + threadIdx.x; };
    uint2 found[EACH];
    u32 mine = 0, place = 0;
    for (u32 nth = 0; nth < EACH; ++nth) {
        found[nth] = index(nth) < rows ? run_of(index(nth)) : uint2{0, 0};
        mine += found[nth].y;
    }
    const u32 in_warp = __reduce_add_sync(~0u, mine);
    if (threadIdx.x % 32 == 0) place = atomicAdd(&in_block, in_warp);
    __syncthreads();
    if (threadIdx.x == 0) first = atomicAdd(total, in_block);
    if (!left) return;
    __syncthreads();
    place = first + __shfl_sync(~0u, place, 0);
    for (u32 nth = 0; nth < EACH; ++nth) {
        const u32 row = numbers && index(nth) < rows ? numbers[index(nth)] : index(nth);
        write_runs(row, runs + found[nth].x, found[nth].y, place, left, right);
    }
}

// With distinct keys the result is no longer than the probing side, so it needs no count first.
template <class RunOf>
Pairs expand(const Sides& sides, const u32* numbers, RunOf run_of, const u32* runs) {
    const u32 rows = sides.probe.size;
    const auto pass = [&](u32* left, u32* right) {
        const auto total = zeroed(1);
        expand_kernel<<<blocks_for(rows, TILE), THREADS>>>(rows, numbers, run_of, runs, total.get(), left, right);
        return fetch(total.get());
    };
    Pairs pairs(sides.repeats == 1 ? rows : pass(nullptr, nullptr));
    pairs.size = pass(pairs.left.get(), pairs.right.get());
    return pairs;
}

template <class Work>
__global__ void each_kernel(u32 size, Work work) {
    if (u32 i = thread_index(); i < size) work(i);
}

template <class Work>
void each(u32 size, Work work) {
    each_kernel<<<blocks_for(size, 256), 256>>>(size, work);
}

// cuDF's method: a table of the distinct keys, and the build side's rows laid out by key.
Pairs by_runs(const Sides& sides) {
    cuco::static_set<u32, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<u32>,
                     cuco::linear_probing<1, cuco::default_hash_function<u32>>, cuco::cuda_allocator<u32>,
                     cuco::storage<4>>
        set(2 * sides.build.groups, cuco::empty_key<u32>{0});
    const u32 slots = set.capacity(), rows = sides.build.size;
    const auto starts = zeroed(slots + 1), runs = pooled<u32>(rows);
    const auto places = pooled<uint2>(rows), found = pooled<uint2>(sides.probe.size);
    const u32* table = set.ref(cuco::find).storage_ref().data();
    each(rows, [=, set = set.ref(cuco::insert_and_find), keys = sides.build.keys.data(), starts = starts.get(),
                places = places.get()] __device__(u32 row) mutable {
        const u32 slot = &*set.insert_and_find(keys[row]).first - table;
        places[row] = {slot, atomicAdd(starts + slot, 1)};
    });
    with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, starts.get(), starts.get(), int(slots + 1));
    });
    each(rows, [starts = starts.get(), places = places.get(), runs = runs.get()] __device__(u32 row) {
        runs[starts[places[row].x] + places[row].y] = row;
    });
    each(sides.probe.size, [=, set = set.ref(cuco::find), keys = sides.probe.keys.data(), starts = starts.get(),
                            found = found.get()] __device__(u32 row) {
        const auto entry = set.find(keys[row]);
        const u32 slot = entry == set.end() ? ABSENT : &*entry - table;
        found[row] = slot == ABSENT ? uint2{0, 0} : uint2{starts[slot], starts[slot + 1] - starts[slot]};
    });
    return expand(sides, nullptr, [found = found.get()] __device__(u32 row) { return found[row]; }, runs.get());
}

__device__ u32 lower_bound(const u32* keys, u32 low, u32 high, u32 key) {
    while (low < high) {
        const u32 middle = (low + high) / 2;
        if (__ldg(keys + middle) < key) low = middle + 1; else high = middle;
    }
    return low;
}

struct Sorted {
    Pooled<u32> keys, rows;
};

Sorted sorted(const Input& side) {
    Sorted out{pooled<u32>(side.size), pooled<u32>(side.size)};
    const auto numbers = pooled<u32>(side.size);
    each(side.size, [numbers = numbers.get()] __device__(u32 row) { numbers[row] = row; });
    with_scratch([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, side.keys.data(), out.keys.get(), numbers.get(),
                                               out.rows.get(), int(side.size));
    });
    return out;
}

Pairs by_merging(const Sides& sides) {
    const Sorted probe = sorted(sides.probe), build = sorted(sides.build);
    const u32 rows = sides.probe.size, size = sides.build.size, pieces = blocks_for(rows, 128);
    // Where the matches of each 128 probing rows start.
    const auto bounds = pooled<u32>(pieces + 1);
    const u32 *ours = probe.keys.get(), *theirs = build.keys.get();
    each(pieces + 1, [=, bounds = bounds.get()] __device__(u32 piece) {
        bounds[piece] = piece == pieces ? size : lower_bound(theirs, 0, size, ours[128 * piece]);
    });
    const auto run_of = [=, bounds = bounds.get(), most = sides.repeats] __device__(u32 row) {
        const u32 key = ours[row], start = lower_bound(theirs, bounds[row / 128], bounds[row / 128 + 1], key);
        u32 count = 0;
        while (count < most && start + count < size && theirs[start + count] == key) ++count;
        return uint2{start, count};
    };
    return expand(sides, probe.rows.get(), run_of, build.rows.get());
}

// Each probing row must come with each of its key's rows.
void check(const Sides& sides, const Pairs& pairs) {
    const u64 rows = sides.probe.size, repeats = sides.repeats;
    if (pairs.size != rows * repeats) fail("wrong number of pairs");
    Buffer<unsigned long long> sums(3, Owner::harness);
    sums.fill_bytes(0);
    each(1 << 16, [size = pairs.size, left = pairs.left.get(), right = pairs.right.get(), sums = sums.data(),
                   ours = sides.probe.keys.data(), theirs = sides.build.keys.data(),
                   keys = sides.build.groups] __device__(u32 first) {
        u64 mine[3] = {};
        for (u32 i = first; i < size; i += 1 << 16) {
            mine[0] += ours[left[i]] != theirs[right[i]];
            mine[1] += left[i];
            mine[2] += right[i] / keys;
        }
        for (int k = 0; k < 3; ++k) atomicAdd(sums + k, mine[k]);
    });
    const auto found = sums.to_host();
    if (found[0] || found[1] != repeats * rows * (rows - 1) / 2 || found[2] != rows * repeats * (repeats - 1) / 2) {
        fail("wrong pairs");
    }
}

void join(Fastest& fastest, const Sides& sides) {
    const std::size_t probe = sides.probe.size, build = sides.build.size, result = 8 * probe * sides.repeats;
    const auto offer = [&](auto method, std::size_t bytes, const std::string& name) {
        const auto time = [&](int runs) {
            return measure_call(result + bytes, [&] { return method(sides); }, [&](Pairs pairs) { check(sides, pairs); }, runs);
        };
        if (time(1).ms < 2 * fastest.best.ms) fastest.offer(time(5), name);
    };
    if (sides.repeats == 1) {
        const std::string map = CUCO + " static_map and CUB's select, linear probing, ";
        offer(by_map<1, 2>, 16 * build + 4 * probe, map + "group 1, bucket 2");
        offer(by_map<1, 4>, 16 * build + 4 * probe, map + "group 1, bucket 4");
        offer(by_map<2, 2>, 16 * build + 4 * probe, map + "group 2, bucket 2");
    }
    offer(by_merging, std::max(20 * probe, 8 * probe + 20 * build), CUB + " SortPairs of both sides, and a merge");
    offer(by_runs, 16 * build / sides.repeats + 12 * build + 8 * probe, CUCO + " static_set, and the rows laid out by key");
}

template <u32 BUILD, u32 REPEATS, Input::Pattern PATTERN = Input::shuffled>
void join_case(Fastest& fastest) {
    join(fastest, Sides(ROWS, BUILD, REPEATS, PATTERN));
}

}  // namespace

int main(int argc, char** argv) try {
    keep_pooled_memory();
    run_cases(argc, argv, {
        {"join.small", join_case<1'000'000, 1>},
        {"join.large", join_case<ROWS, 1>},
        {"join.repeats", join_case<25'000'000, 4>},
        {"join.zipf", join_case<1 << 24, 1, Input::zipf>},
    });
} catch (const std::exception& error) {
    fail(error.what());
}
