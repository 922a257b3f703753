// Peer of `group.variance.*`: CUB's sort, and a reduction of each group's count, mean and sum
// of squared deviations.
#include "group.cuh"

namespace {

// As in cases/group/variance.rs, a value is a fixed offset plus `STEP` times 32 bits of noise.
template <class Value>
constexpr double STEP = std::is_same_v<Value, double> ? 0x1p-22 : 1;

template <class Value>
__device__ Value value_of(u32 noise) {
    if constexpr (std::is_same_v<Value, double>) return 1.7e9 + noise * 0x1p-22;
    else if constexpr (std::is_same_v<Value, u64>) return 1'700'000'000'000'000'000 + noise;
    else return noise;
}

struct Moments {
    double count, mean, squared_deviations;
};

struct MomentsOf {
    template <class Value>
    __host__ __device__ Moments operator()(Value value) const { return {1, double(value), 0}; }
};

// The pairwise update of Chan, Golub and LeVeque.
struct MergeMoments {
    __host__ __device__ Moments operator()(const Moments& a, const Moments& b) const {
        const double count = a.count + b.count, gap = b.mean - a.mean, shift = gap * (b.count / count);
        return {count, a.mean + shift, a.squared_deviations + b.squared_deviations + gap * shift * a.count};
    }
};

// Exits unless every group has its count, and the first has the variance of its noise.
void check(const Input& rows, const u32* keys, u32 found, const Buffer<Moments>& moments, double step) {
    if (found != rows.groups) fail("wrong number of groups");
    const u32 *row_keys = rows.keys.data(), *noise = rows.values.data();
    const u64 counts = total_of(rows.groups, [keys, all = moments.data()] __device__(u32 i) -> u64 {
        return (scatter(u64{keys[i]}) | 1) * u64(all[i].count);
    });
    if (counts != checksum(row_keys, noise, ROWS, 0)) fail("wrong counts");

    double sums[3];
    for (int power = 0; power < 3; ++power) {
        sums[power] = total_of<double>(ROWS, [=] __device__(u32 row) -> double {
            return row_keys[row] == keys[0] ? pow(double(noise[row]), power) : 0;
        });
    }
    const double expected = (sums[2] - sums[1] * sums[1] / sums[0]) * step * step;
    if (!(std::abs(moments.to_host()[0].squared_deviations / expected - 1) < 1e-6)) fail("wrong variance");
}

template <class Value, u32 GROUPS>
void variance(Fastest& fastest) {
    Input rows{ROWS, GROUPS};
    rows.generate(Input::shuffled);
    Buffer<Value> values(ROWS, Owner::harness);
    values.generate([noise = rows.values.data()] __device__(u32 row) { return value_of<Value>(noise[row]); });
    Sorter<Value> sorter(rows, values.data());
    Buffer<Moments> moments(GROUPS);
    Buffer<u32> starts(GROUPS + 1);
    for (bool by_segments : {false, true}) {
        moments.fill_bytes(0);
        const auto terms = sorter.sorted(MomentsOf{});
        const Timing timing = sorter.time([&] {
            if (by_segments) sorter.reduce_segments(terms, moments.data(), MergeMoments{}, starts.data());
            else sorter.reduce_by_key(terms, moments.data(), MergeMoments{});
        });
        check(rows, sorter.keys(), sorter.found(), moments, STEP<Value>);
        fastest.offer(timing, (by_segments ? BY_SEGMENTS : BY_KEY) + " of count, mean and squared deviations");
    }
}

}  // namespace

int main(int argc, char** argv) try {
    run_cases(argc, argv,
              {
                  {"group.variance.u32.1k", variance<u32, 1 << 10>},
                  {"group.variance.u32.1m", variance<u32, 1 << 20>},
                  {"group.variance.u64.1k", variance<u64, 1 << 10>},
                  {"group.variance.u64.1m", variance<u64, 1 << 20>},
                  {"group.variance.f64.1k", variance<double, 1 << 10>},
                  {"group.variance.f64.1m", variance<double, 1 << 20>},
              });
} catch (const std::exception& error) {
    fail(error.what());
}
