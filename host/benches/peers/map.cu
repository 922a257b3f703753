// Peers of `core.map.direct.*`: cuco's `static_map`, called with one thread per key.
#include <cuco/static_map.cuh>

#include "common.cuh"

namespace {

constexpr u32 ENTRIES = 100'000'000;
constexpr u32 SLOTS = 2 * ENTRIES;
// Coprime to `ENTRIES`, so the hit queries ask for every key once.
constexpr u64 QUERY_STRIDE = 61'803'399;

enum class Work { insert, hit, miss };

// Keys and values are both of type `T`.
template <class T>
constexpr T ABSENT = ~T{0};

// Never zero, which is the empty key. Indices from `ENTRIES` up give the absent keys.
template <class T>
__device__ T key_at(u32 i) {
    return scatter(T{i} + 1);
}

// The index, and so the value, of the entry that hit query `j` asks for.
__device__ u32 hit_index(u32 j) { return j * QUERY_STRIDE % ENTRIES; }

template <class Ref, class T>
__global__ void insert_kernel(Ref map, const T* __restrict__ keys, const T* __restrict__ values) {
    if (u32 i = thread_index(); i < ENTRIES) map.insert(cuco::pair{keys[i], values[i]});
}

template <class Ref, class T>
__global__ void find_kernel(Ref map, const T* __restrict__ queries, T* __restrict__ results) {
    if (u32 i = thread_index(); i < ENTRIES) {
        const auto slot = map.find(queries[i]);
        results[i] = slot == map.end() ? ABSENT<T> : slot->second;
    }
}

// The arrays of one case. An insert case has hit queries, which check the table that it built.
template <class T>
struct Workload {
    Work work;
    Buffer<T> keys{ENTRIES, Owner::harness}, values{ENTRIES, Owner::harness};
    Buffer<T> queries{ENTRIES, Owner::harness};
    Buffer<T> results{ENTRIES, work == Work::insert ? Owner::harness : Owner::peer};

    void generate() {
        const bool miss = work == Work::miss;
        keys.generate([] __device__(u32 i) { return key_at<T>(i); });
        values.generate([] __device__(u32 i) { return T{i}; });
        queries.generate(
            [miss] __device__(u32 j) { return key_at<T>(miss ? ENTRIES + j : hit_index(j)); });
    }

    void check_results() const {
        const bool miss = work == Work::miss;
        results.expect([miss] __device__(u32 j) { return miss ? ABSENT<T> : T{hit_index(j)}; });
    }
};

template <class T, int BUCKET>
void time_bucket_size(Workload<T>& load, Fastest& fastest) {
    // A 32-bit extent keeps the probe's modulo arithmetic in 32 bits.
    using Map = cuco::static_map<T, T, cuco::extent<u32>, cuda::thread_scope_device,
                                 cuda::std::equal_to<T>,
                                 cuco::linear_probing<1, cuco::default_hash_function<T>>,
                                 cuco::cuda_allocator<cuco::pair<T, T>>, cuco::storage<BUCKET>>;
    Map map(SLOTS, cuco::empty_key<T>{0}, cuco::empty_value<T>{ABSENT<T>});
    const Claim table(map.capacity() * sizeof(cuco::pair<T, T>));

    for (u32 block : {128, 256, 512, 1024}) {
        const u32 grid = blocks_for(ENTRIES, block);
        const auto clear = [&] { map.clear(); };
        const auto poison = [&] { load.results.fill_bytes(0xAB); };
        const auto insert = [&] {
            insert_kernel<<<grid, block>>>(map.ref(cuco::insert), load.keys.data(),
                                           load.values.data());
        };
        const auto find = [&] {
            find_kernel<<<grid, block>>>(map.ref(cuco::find), load.queries.data(),
                                         load.results.data());
        };

        Timing timing;
        if (load.work == Work::insert) {
            timing = measure(clear, insert);
            poison();
            find();
        } else {
            clear();
            insert();
            timing = measure(poison, find);
        }
        load.check_results();
        fastest.offer(timing, CUCO + " static_map, one thread per key, linear probing, bucket " +
                                  std::to_string(BUCKET) + ", block " + std::to_string(block));
    }
}

template <class T, Work WORK>
void direct(Fastest& fastest) {
    Workload<T> load{WORK};
    load.generate();
    time_bucket_size<T, 1>(load, fastest);
    time_bucket_size<T, 2>(load, fastest);
    time_bucket_size<T, 4>(load, fastest);
    time_bucket_size<T, 8>(load, fastest);
}

}  // namespace

int main(int argc, char** argv) try {
    run_cases(argc, argv,
              {
                  {"core.map.direct.insert.u32.50", direct<u32, Work::insert>},
                  {"core.map.direct.hit.u32.50", direct<u32, Work::hit>},
                  {"core.map.direct.miss.u32.50", direct<u32, Work::miss>},
                  {"core.map.direct.insert.u64.50", direct<u64, Work::insert>},
                  {"core.map.direct.hit.u64.50", direct<u64, Work::hit>},
                  {"core.map.direct.miss.u64.50", direct<u64, Work::miss>},
              });
} catch (const std::exception& error) {
    fail(error.what());
}
