// Peer of `core.queue.lane`: a blocking ring in which each warp takes its tickets with one add.
#include <cuda/atomic>

#include "common.cuh"

namespace {

constexpr u32 BLOCKS = 528;
constexpr u32 BLOCK = 256;
constexpr u32 THREADS = BLOCKS * BLOCK;
constexpr u32 ROUNDS = 256;
constexpr u32 CAPACITY = 1 << 20;
constexpr u32 PREFILL = CAPACITY / 2;
constexpr u32 WARP = 32;

// Each thread is at most one push ahead, so the ring is never full or empty. A thread therefore
// waits only for one that holds a ticket already, and the blocks need not all be resident.
static_assert(PREFILL + THREADS <= CAPACITY);

// A cell is one word, with a stamp above the item. Ticket `t` uses cell `t % CAPACITY`, whose stamp
// is `t` while it awaits that push and `t + 1` while it awaits that pop.
__host__ __device__ constexpr u64 pack(u32 stamp, u32 item) { return u64{stamp} << 32 | item; }
__host__ __device__ constexpr u32 stamp_of(u64 cell) { return cell >> 32; }
__host__ __device__ constexpr u32 item_of(u64 cell) { return static_cast<u32>(cell); }

// All 32 lanes of a warp call `push` and `pop` together. The item travels in the stamp's word, so
// relaxed accesses deliver it; with `ORDERED`, a pop also sees what its pusher wrote beforehand.
template <bool ORDERED>
struct Ring {
    u64* cells;
    u32* head;
    u32* tail;

    __device__ void push(u32 item) const {
        const u32 ticket = take_ticket(tail);
        await(ticket, ticket, cuda::memory_order_relaxed);
        // Pairs with the acquire in `pop`.
        cell(ticket).store(pack(ticket + 1, item),
                           ORDERED ? cuda::memory_order_release : cuda::memory_order_relaxed);
    }

    __device__ u32 pop() const {
        const u32 ticket = take_ticket(head);
        const u32 item = await(ticket, ticket + 1,
                               ORDERED ? cuda::memory_order_acquire : cuda::memory_order_relaxed);
        cell(ticket).store(pack(ticket + CAPACITY, 0), cuda::memory_order_relaxed);
        return item;
    }

private:
    __device__ static u32 take_ticket(u32* counter) {
        const u32 lane = threadIdx.x % WARP;
        const u32 first = lane == 0 ? atomicAdd(counter, WARP) : 0;
        return __shfl_sync(~0u, first, 0) + lane;
    }

    __device__ auto cell(u32 ticket) const {
        return cuda::atomic_ref<u64, cuda::thread_scope_device>(cells[ticket % CAPACITY]);
    }

    // Spins until the ticket's cell bears `stamp`, and returns its item.
    __device__ u32 await(u32 ticket, u32 stamp, cuda::memory_order order) const {
        for (;;) {
            const u64 word = cell(ticket).load(order);
            if (stamp_of(word) == stamp) return item_of(word);
        }
    }
};

template <bool ORDERED>
__global__ void lane_kernel(Ring<ORDERED> ring, u32* last_items) {
    u32 item = PREFILL + thread_index();
    for (u32 round = 0; round < ROUNDS; ++round) {
        ring.push(item);
        item = ring.pop();
    }
    last_items[thread_index()] = item;
}

// Exits unless the threads and the ring together hold each of the initial items once.
void check_conserved(std::vector<u32> items, const std::vector<u64>& cells, u32 head, u32 tail) {
    if (head != THREADS * ROUNDS || tail != head + PREFILL) fail("wrong ticket counts");
    for (u32 ticket = head; ticket != tail; ++ticket) {
        const u64 cell = cells[ticket % CAPACITY];
        if (stamp_of(cell) != ticket + 1) fail("a pushed cell is not full");
        items.push_back(item_of(cell));
    }
    std::vector<bool> seen(items.size());
    for (u32 item : items) {
        if (item >= seen.size() || seen[item]) fail("an item was lost or duplicated");
        seen[item] = true;
    }
}

// The head is the first word of `counters` and the tail lies `gap_bytes` after it.
template <bool ORDERED>
void time_ring(u32 gap_bytes, Fastest& fastest) {
    const u32 tail = gap_bytes / sizeof(u32);
    Buffer<u64> cells(CAPACITY);
    Buffer<u32> counters(tail + 1), last_items(THREADS);
    const Ring<ORDERED> ring{cells.data(), counters.data(), counters.data() + tail};

    const auto prefill = [&] {
        cells.generate([] __device__(u32 i) { return i < PREFILL ? pack(i + 1, i) : pack(i, 0); });
        counters.generate([tail] __device__(u32 i) { return i == tail ? PREFILL : 0; });
        last_items.fill_bytes(0xFF);
    };
    const float ms =
        median_ms(prefill, [&] { lane_kernel<<<BLOCKS, BLOCK>>>(ring, last_items.data()); });

    const std::vector<u32> tickets = counters.to_host();
    check_conserved(last_items.to_host(), cells.to_host(), tickets[0], tickets[tail]);
    fastest.offer(ms, std::string("blocking ticket ring, one ticket per warp, ") +
                          (ORDERED ? "release/acquire" : "relaxed (no release/acquire)") +
                          ", counters " + std::to_string(gap_bytes) + " bytes apart");
}

void lane(Fastest& fastest) {
    // The gap changes the time twofold, and the best one depends on how addresses map to L2.
    for (u32 gap_bytes : {256, 512, 1024, 4096, 16384}) {
        time_ring<false>(gap_bytes, fastest);
        time_ring<true>(gap_bytes, fastest);
    }
}

}  // namespace

int main(int argc, char** argv) { run_cases(argc, argv, {{"core.queue.lane", lane}}); }
