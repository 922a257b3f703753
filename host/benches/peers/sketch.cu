// Peers of `sketch.*`: whole calls on a sketch that exists, each of which waits for its work.
#include <cmath>
#include <cuco/bloom_filter.cuh>
#include <cuco/hyperloglog.cuh>

#include "common.cuh"

namespace {

constexpr u32 ROWS = 100'000'000, FILTER_BYTES = 256 << 20;

struct KeyOf {
    __device__ u64 operator()(u32 row) const { return scatter(u64{row} + 1); }
};

struct Keys {
    Buffer<u64> keys{ROWS, Owner::harness};

    Keys() { keys.generate(KeyOf{}); }
    const u64* begin() const { return keys.data(); }
    const u64* end() const { return keys.data() + ROWS; }
};

// Blocks of 256 bits with 8 set for each key, as in Parquet's filter, which has that rate of mistakes.
template <class Word>
void filter(Fastest& fastest, bool times_lookups) {
    using Policy = cuco::default_filter_policy<cuco::xxhash_64<u64>, Word, 32 / sizeof(Word)>;
    cuco::bloom_filter<u64, cuco::extent<std::size_t>, cuda::thread_scope_device, Policy> filter(
        FILTER_BYTES / 32, {}, Policy{8});
    const Keys keys;
    Buffer<bool> found(ROWS, Owner::harness);
    const auto add = [&] { return filter.add(keys.begin(), keys.end()), 0; };
    const auto look_up = [&] { return filter.contains(keys.begin(), keys.end(), found.data()), 0; };
    const auto check = [&](int) { found.expect([] __device__(u32) { return true; }); };
    const auto check_and_clear = [&](int) { check(look_up()), filter.clear(); };
    if (times_lookups) add();
    fastest.offer(times_lookups ? measure_call(FILTER_BYTES + ROWS, look_up, check)
                                : measure_call(FILTER_BYTES, add, check_and_clear),
                  CUCO + " bloom_filter, words of " + std::to_string(8 * sizeof(Word)) + " bits");
}

template <bool TIMES_LOOKUPS>
void bloom(Fastest& fastest) {
    filter<u32>(fastest, TIMES_LOOKUPS);
    filter<u64>(fastest, TIMES_LOOKUPS);
}

void distinct(Fastest& fastest) {
    const Keys keys;
    cuco::hyperloglog<u64> sketch(cuco::sketch_size_kb(32));
    const auto add = [&] { return sketch.add(keys.begin(), keys.end()), 0; };
    const auto check = [&](int) {
        if (std::abs(double(sketch.estimate()) / ROWS - 1) > 0.05) fail("wrong estimate");
        sketch.clear();
    };
    fastest.offer(measure_call(32 << 10, add, check), CUCO + " hyperloglog");
}

}  // namespace

int main(int argc, char** argv) try {
    keep_pooled_memory();
    run_cases(argc, argv, {
        {"sketch.bloom.add", bloom<false>},
        {"sketch.bloom.contains", bloom<true>},
        {"sketch.distinct", distinct},
    });
} catch (const std::exception& error) {
    fail(error.what());
}
