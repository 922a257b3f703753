// Peers of `map.*`, `call.map.*` and the map's sweep: the bulk calls of cuco's `static_map`.
//
// Beside a case's name, it takes a point of the sweep as WORK/PATTERN/ROWS/BYTES, in the numbers
// of the two enums below. kernels/src/map/rows.rs makes the same input for our side.
#include <cuco/static_map.cuh>

#include "common.cuh"

namespace {

enum class Work { build, hit, miss };
// A whole call also allocates its table or its results, and waits.
enum class Timed { kernel, whole_call };
enum class Pattern { scattered, sorted, strided, equal, zipf };

struct Keys {
    Pattern pattern;
    u32 count;

    // Rows with one id have one key, and the id is their value. Rows from `count` up are absent.
    __device__ u32 id(u32 row) const {
        if (pattern == Pattern::equal) return 0;
        if (pattern != Pattern::zipf) return row;
        const double u = (scatter(row + 1) + 1.0) / 4294967296.0;
        return (u64(1.0 / (u * u * u * u * u)) - 1) % count;
    }

    // Never zero, which is the empty key.
    template <class T>
    __device__ T key(u32 id) const {
        if (pattern == Pattern::sorted) return T{id} + 1;
        if (pattern == Pattern::strided) return (T{id} << __clz(count)) + 1;
        return scatter(T{id} + 1);
    }

    // The multiplier is prime to every count in use, so each row is asked for once.
    __device__ u32 asked(u32 query) const { return id(query * u64{61'803'399} % count); }
};

template <class T>
struct Workload {
    Work work;
    Timed timed;
    Keys keys;
    u32 slots;
    Buffer<cuco::pair<T, T>> entries{keys.count, Owner::harness};
    Buffer<T> queries{keys.count, Owner::harness};
    Buffer<T> results{keys.count, work == Work::build ? Owner::harness : Owner::peer};

    void generate() {
        entries.generate([keys = keys] __device__(u32 row) {
            return cuco::pair<T, T>{keys.key<T>(keys.id(row)), keys.id(row)};
        });
        queries.generate([keys = keys, miss = work == Work::miss] __device__(u32 query) {
            return keys.key<T>(miss ? keys.count + query : keys.asked(query));
        });
    }

    void check_results() const {
        results.expect([keys = keys, miss = work == Work::miss] __device__(u32 query) {
            return miss ? ~T{0} : T{keys.asked(query)};
        });
    }
};

template <class T, bool LINEAR, int GROUP, int BUCKET>
void time_configuration(Workload<T>& load, Fastest& fastest) {
    using Hash = cuco::default_hash_function<T>;
    using Probing = std::conditional_t<LINEAR, cuco::linear_probing<GROUP, Hash>,
                                       cuco::double_hashing<GROUP, Hash>>;
    // A 32-bit extent keeps the probe's modulo arithmetic in 32 bits.
    using Map = cuco::static_map<T, T, cuco::extent<u32>, cuda::thread_scope_device, cuda::std::equal_to<T>,
                                 Probing, cuco::cuda_allocator<cuco::pair<T, T>>, cuco::storage<BUCKET>>;
    Map map(load.slots, cuco::empty_key<T>{0}, cuco::empty_value<T>{~T{0}});
    const Claim table(map.capacity() * sizeof(cuco::pair<T, T>));

    const u32 count = load.keys.count;
    const auto clear = [&] { map.clear(); };
    const auto poison = [&] { load.results.fill_bytes(0xAB); };
    const auto insert = [&] { map.insert_async(load.entries.data(), load.entries.data() + count); };
    const auto find = [&] {
        map.find_async(load.queries.data(), load.queries.data() + count, load.results.data());
    };
    const int runs = count < 10'000'000 ? 31 : 5;
    Timing timing;
    if (load.timed == Timed::whole_call && load.work == Work::build) {
        const auto build = [&] {
            auto built = std::make_unique<Map>(load.slots, cuco::empty_key<T>{0}, cuco::empty_value<T>{~T{0}});
            built->insert_async(load.entries.data(), load.entries.data() + count);
            CUDA_CHECK(cudaStreamSynchronize(nullptr));
            return built;
        };
        timing = measure_call(Claim::total, build, [&](auto built) {
            built->find(load.queries.data(), load.queries.data() + count, load.results.data());
        }, runs);
    } else if (load.timed == Timed::whole_call) {
        insert();
        const auto look_up = [&] {
            auto results = pooled<T>(count);
            map.find(load.queries.data(), load.queries.data() + count, results.get());
            return results;
        };
        timing = measure_call(Claim::total, look_up, [&](auto results) {
            CUDA_CHECK(cudaMemcpy(load.results.data(), results.get(), sizeof(T) * count, cudaMemcpyDeviceToDevice));
        }, runs);
    } else if (load.work == Work::build) {
        timing = measure(clear, insert, runs);
        poison();
        find();
    } else {
        insert();
        timing = measure(poison, find, runs);
    }
    load.check_results();
    fastest.offer(timing, CUCO + " static_map, bulk, " +
                              (LINEAR ? "linear probing" : "double hashing") + ", group " +
                              std::to_string(GROUP) + ", bucket " + std::to_string(BUCKET));
}

template <class T>
void bulk(Fastest& fastest, Work work, Keys keys, u32 load_percent, Timed timed = Timed::kernel) {
    Workload<T> load{work, timed, keys, u32(u64{keys.count} * 100 / load_percent)};
    load.generate();
    time_configuration<T, true, 1, 2>(load, fastest);
    time_configuration<T, true, 2, 2>(load, fastest);
    time_configuration<T, true, 4, 1>(load, fastest);
    time_configuration<T, false, 2, 2>(load, fastest);
    time_configuration<T, true, 1, 1>(load, fastest);
    if constexpr (sizeof(T) == 4) {
        time_configuration<T, true, 1, 4>(load, fastest);
        time_configuration<T, false, 4, 2>(load, fastest);
    }
}

template <class T, Work WORK, u32 LOAD_PERCENT>
void named(Fastest& fastest) {
    bulk<T>(fastest, WORK, {Pattern::scattered, 100'000'000}, LOAD_PERCENT);
}

template <Work WORK, u32 COUNT>
void whole_call(Fastest& fastest) {
    keep_pooled_memory();
    bulk<u64>(fastest, WORK, {Pattern::scattered, COUNT}, 50, Timed::whole_call);
}

void point(Fastest& fastest) {
    u32 work, pattern, count, bytes;
    if (std::sscanf(fastest.case_name.c_str(), "%u/%u/%u/%u", &work, &pattern, &count, &bytes) != 4) {
        fail("a point is WORK/PATTERN/ROWS/BYTES, not " + fastest.case_name);
    }
    (bytes == 4 ? bulk<u32> : bulk<u64>)(fastest, Work(work), {Pattern(pattern), count}, 50, Timed::kernel);
}

}  // namespace

int main(int argc, char** argv) try {
    Cases cases{
        {"call.map.build.u64", whole_call<Work::build, 100'000'000>},
        {"call.map.hit.u64", whole_call<Work::hit, 100'000'000>},
        {"call.map.hit.u64.1m", whole_call<Work::hit, 1'000'000>},
        {"map.build.u32.50", named<u32, Work::build, 50>},
        {"map.build.u32.80", named<u32, Work::build, 80>},
        {"map.build.u64.50", named<u64, Work::build, 50>},
        {"map.hit.u32.50", named<u32, Work::hit, 50>},
        {"map.hit.u32.90", named<u32, Work::hit, 90>},
        {"map.hit.u64.50", named<u64, Work::hit, 50>},
        {"map.miss.u32.90", named<u32, Work::miss, 90>},
    };
    for (const std::string& name : std::vector<std::string>(argv + 1, argv + argc)) {
        if (name.find('/') != std::string::npos) cases[name] = point;
    }
    run_cases(argc, argv, cases);
} catch (const std::exception& error) {
    fail(error.what());
}
