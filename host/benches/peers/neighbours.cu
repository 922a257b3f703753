// Peer of `algo.neighbours`: the count of the point-cloud example, on cuco's `static_map`.
#include <algorithm>
#include <cuco/static_map.cuh>

#include "common.cuh"

namespace {

constexpr u32 POINTS = 4'000'000;
constexpr double EXTENT = 80;

double coordinate(u32 row, int axis) {
    const double part = scatter(u64{row} + 1) >> (21 * axis) & 0x1FFFFF;
    return std::floor(part * EXTENT / 2048) / 1024;
}

struct alignas(16) Point {
    float x, y, z;
    u32 row;
};

template <class T>
void upload(Buffer<T>& buffer, const std::vector<T>& elements) {
    CUDA_CHECK(cudaMemcpy(buffer.data(), elements.data(), sizeof(T) * elements.size(),
                          cudaMemcpyHostToDevice));
}

// Each run of a key becomes one entry, whose value is its start below its end.
template <class Ref>
__global__ void index_kernel(Ref runs, const u64* keys) {
    const u32 start = thread_index();
    if (start >= POINTS || (start > 0 && keys[start - 1] == keys[start])) return;
    u32 end = start;
    while (end < POINTS && keys[end] == keys[start]) ++end;
    runs.insert(cuco::pair{keys[start], u64{end} << 32 | start});
}

template <int UNROLLED, class Ref>
__global__ void count_kernel(Ref runs, const u64* __restrict__ keys,
                             const Point* __restrict__ points, float radius,
                             u32* __restrict__ counts) {
    const u32 index = thread_index();
    if (index >= POINTS) return;
    const Point me = points[index];
    const u64 home = keys[index];
    u32 count = 0;
#pragma unroll UNROLLED
    for (int cube = 0; cube < 27; ++cube) {
        const int dx = cube % 3 - 1, dy = cube / 3 % 3 - 1, dz = cube / 9 - 1;
        const auto slot = runs.find(home + dx + dy * (1ll << 21) + dz * (1ll << 42));
        if (slot == runs.end()) continue;
        const u64 run = slot->second;
        const float sx = me.x - dx * radius, sy = me.y - dy * radius, sz = me.z - dz * radius;
        for (u32 next = run; next < run >> 32; ++next) {
            const Point other = points[next];
            const float x = other.x - sx, y = other.y - sy, z = other.z - sz;
            count += x * x + y * y + z * z <= radius * radius;
        }
    }
    counts[me.row] = count - 1;
}

void check(const std::vector<u32>& counts) {
    for (u32 row = 0; row < POINTS; row += POINTS / 4) {
        u32 near = 0;
        for (u32 other = 0; other < POINTS; ++other) {
            double sum = 0;
            for (int axis = 0; axis < 3 && sum <= 1; ++axis) {
                const double apart = coordinate(other, axis) - coordinate(row, axis);
                sum += apart * apart;
            }
            near += sum <= 1;
        }
        if (near != counts[row] + 1) fail("a wrong count");
    }
}

template <int BUCKET>
void time_bucket_size(const Buffer<u64>& keys, const Buffer<Point>& points, u32 cubes,
                      Fastest& fastest) {
    using Map = cuco::static_map<u64, u64, cuco::extent<u32>, cuda::thread_scope_device,
                                 cuda::std::equal_to<u64>,
                                 cuco::linear_probing<1, cuco::default_hash_function<u64>>,
                                 cuco::cuda_allocator<cuco::pair<u64, u64>>, cuco::storage<BUCKET>>;
    Map map(2 * cubes, cuco::empty_key<u64>{0}, cuco::empty_value<u64>{0});
    const Claim table(map.capacity() * sizeof(cuco::pair<u64, u64>));
    index_kernel<<<blocks_for(POINTS, 256), 256>>>(map.ref(cuco::insert), keys.data());
    Buffer<u32> counts(POINTS);
    using Ref = decltype(map.ref(cuco::find));
    for (const bool is_unrolled : {false, true}) {
        const auto kernel = is_unrolled ? count_kernel<27, Ref> : count_kernel<1, Ref>;
        for (u32 block : {128, 256, 512}) {
            const Timing timing = measure([&] { counts.fill_bytes(0); }, [&] {
                kernel<<<blocks_for(POINTS, block), block>>>(map.ref(cuco::find), keys.data(),
                                                             points.data(), 1.0f, counts.data());
            });
            fastest.offer(timing, CUCO + " static_map, buckets of " + std::to_string(BUCKET) +
                                      ", " + std::to_string(block) + " threads" +
                                      (is_unrolled ? ", unrolled" : ""));
        }
        check(counts.to_host());
    }
}

void neighbours(Fastest& fastest) {
    std::vector<std::pair<u64, u32>> order(POINTS);
    for (u32 row = 0; row < POINTS; ++row) {
        order[row] = {0, row};
        for (int axis = 0; axis < 3; ++axis) {
            order[row].first |= (u64(coordinate(row, axis)) + 1) << (21 * axis);
        }
    }
    std::sort(order.begin(), order.end());
    std::vector<u64> sorted_keys;
    std::vector<Point> sorted_points;
    u32 cubes = 0;
    for (const auto& [key, row] : order) {
        const auto offset = [row = row](int axis) { return float(std::fmod(coordinate(row, axis), 1)); };
        cubes += sorted_keys.empty() || sorted_keys.back() != key;
        sorted_keys.push_back(key);
        sorted_points.push_back({offset(0), offset(1), offset(2), row});
    }
    Buffer<u64> keys(POINTS, Owner::harness);
    Buffer<Point> points(POINTS, Owner::harness);
    upload(keys, sorted_keys);
    upload(points, sorted_points);
    time_bucket_size<1>(keys, points, cubes, fastest);
    time_bucket_size<2>(keys, points, cubes, fastest);
}

}  // namespace

int main(int argc, char** argv) { run_cases(argc, argv, {{"algo.neighbours", neighbours}}); }
