// Peer of `core.queue.*` and `sched.queue.block`: a blocking ring in which each warp takes its
// tickets with one add. For `sched.queue.block.batched`, each block takes 1,024 with one add.
#include <cuda/atomic>

#include "common.cuh"

namespace {

constexpr u32 BLOCKS = 528;
constexpr u32 BLOCK = 256;
constexpr u32 THREADS = BLOCKS * BLOCK;
constexpr u32 ROUNDS = 256;
constexpr u32 WARP = 32;

// A cell is one word, with a stamp above the item. Ticket `t` uses cell `t % CAPACITY`, whose stamp
// is `t` while it awaits that push and `t + 1` while it awaits that pop.
__host__ __device__ constexpr u64 pack(u32 stamp, u32 item) { return u64{stamp} << 32 | item; }
__host__ __device__ constexpr u32 stamp_of(u64 cell) { return cell >> 32; }
__host__ __device__ constexpr u32 item_of(u64 cell) { return static_cast<u32>(cell); }

// What a pop sees besides its item, which travels in the stamp's word: nothing, or all that its
// pusher wrote beforehand. For that, a push fences once. A pop either polls relaxed and then fences
// once, or polls with acquiring loads.
enum class Order { relaxed, fenced, acquiring };

// Each thread pushes and pops `EACH` items at a time: one with its warp, or several with its block.
template <u32 CAPACITY, u32 EACH, Order ORDER>
struct Ring {
    // The ring starts half full, and is then never full or empty. A thread therefore waits only for
    // one that holds a ticket already, and the blocks need not all be resident.
    static_assert(EACH * THREADS <= CAPACITY / 2);

    u64* cells;
    u32* head;
    u32* tail;

    __device__ void push(const u32 (&items)[EACH]) const {
        const u32 first = take_tickets<0>(tail);
        u32 unused[EACH];
        await(first, 0, cuda::memory_order_relaxed, unused);
        // Pairs with the acquire in `pop`.
        if (ORDER != Order::relaxed) fence(cuda::memory_order_release);
        for (u32 n = 0; n < EACH; ++n) {
            const u32 ticket = first + n * BLOCK;
            cell(ticket).store(pack(ticket + 1, items[n]), cuda::memory_order_relaxed);
        }
    }

    __device__ void pop(u32 (&items)[EACH]) const {
        const u32 first = take_tickets<1>(head);
        await(first, 1, ORDER == Order::acquiring ? cuda::memory_order_acquire : cuda::memory_order_relaxed, items);
        if (ORDER == Order::fenced) fence(cuda::memory_order_acquire);
        for (u32 n = 0; n < EACH; ++n) {
            const u32 ticket = first + n * BLOCK;
            cell(ticket).store(pack(ticket + CAPACITY, 0), cuda::memory_order_relaxed);
        }
    }

private:
    __device__ static void fence(cuda::memory_order order) {
        cuda::atomic_thread_fence(order, cuda::thread_scope_device);
    }

    // Pushes and pops alternate, so one barrier each keeps their two shared words safe.
    template <int SIDE>
    __device__ static u32 take_tickets(u32* counter) {
        if constexpr (EACH == 1) {
            const u32 lane = threadIdx.x % WARP;
            const u32 first = lane == 0 ? atomicAdd(counter, WARP) : 0;
            return __shfl_sync(~0u, first, 0) + lane;
        } else {
            __shared__ u32 first;
            if (threadIdx.x == 0) first = atomicAdd(counter, EACH * BLOCK);
            __syncthreads();
            return first + threadIdx.x;
        }
    }

    __device__ auto cell(u32 ticket) const {
        return cuda::atomic_ref<u64, cuda::thread_scope_device>(cells[ticket % CAPACITY]);
    }

    // Spins until each ticket's cell bears the ticket plus `lead`, and gives the items.
    __device__ void await(u32 first, u32 lead, cuda::memory_order order, u32 (&items)[EACH]) const {
        for (bool ready = false; !ready;) {
            ready = true;
            for (u32 n = 0; n < EACH; ++n) {
                const u64 word = cell(first + n * BLOCK).load(order);
                ready &= stamp_of(word) == first + n * BLOCK + lead;
                items[n] = item_of(word);
            }
        }
    }
};

template <u32 CAPACITY, u32 EACH, Order ORDER>
__global__ void churn_kernel(Ring<CAPACITY, EACH, ORDER> ring, u32* last_items) {
    u32 items[EACH];
    for (u32 n = 0; n < EACH; ++n) items[n] = CAPACITY / 2 + EACH * thread_index() + n;
    for (u32 round = 0; round < ROUNDS / EACH; ++round) {
        ring.push(items);
        ring.pop(items);
    }
    for (u32 n = 0; n < EACH; ++n) last_items[EACH * thread_index() + n] = items[n];
}

// Exits unless the threads and the ring together hold each of the initial items once.
void check_conserved(std::vector<u32> items, const std::vector<u64>& cells, u32 head, u32 tail) {
    if (head != THREADS * ROUNDS || tail != head + cells.size() / 2) fail("wrong ticket counts");
    for (u32 ticket = head; ticket != tail; ++ticket) {
        const u64 cell = cells[ticket % cells.size()];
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
template <u32 CAPACITY, u32 EACH, Order ORDER>
void time_ring(u32 gap_bytes, Fastest& fastest) {
    constexpr u32 PREFILL = CAPACITY / 2;
    const u32 tail = gap_bytes / sizeof(u32);
    Buffer<u64> cells(CAPACITY);
    Buffer<u32> counters(tail + 1), last_items(EACH * THREADS);
    const Ring<CAPACITY, EACH, ORDER> ring{cells.data(), counters.data(), counters.data() + tail};

    const auto prefill = [&] {
        cells.generate([] __device__(u32 i) { return i < PREFILL ? pack(i + 1, i) : pack(i, 0); });
        counters.generate([tail] __device__(u32 i) { return i == tail ? PREFILL : 0; });
        last_items.fill_bytes(0xFF);
    };
    const Timing timing =
        measure(prefill, [&] { churn_kernel<<<BLOCKS, BLOCK>>>(ring, last_items.data()); });

    const std::vector<u32> tickets = counters.to_host();
    check_conserved(last_items.to_host(), cells.to_host(), tickets[0], tickets[tail]);
    fastest.offer(timing, std::string("blocking ticket ring, one ticket per ") +
                          (EACH == 1 ? "warp, " : "block of 1,024 items, ") +
                          (ORDER == Order::relaxed  ? "relaxed"
                           : ORDER == Order::fenced ? "relaxed polls and one fence a call"
                                                    : "a fence a push and acquiring polls") +
                          ", counters " + std::to_string(gap_bytes) + " bytes apart");
}

template <u32 CAPACITY, u32 EACH, Order... ORDERS>
void churn(Fastest& fastest) {
    // The gap changes the time twofold, and the best one depends on how addresses map to L2.
    for (u32 gap_bytes : {256, 512, 1024, 4096, 16384}) {
        (time_ring<CAPACITY, EACH, ORDERS>(gap_bytes, fastest), ...);
    }
}

}  // namespace

int main(int argc, char** argv) {
    run_cases(argc, argv,
              {{"core.queue.lane", churn<1 << 20, 1, Order::fenced, Order::acquiring>},
               {"core.queue.lane.relaxed", churn<1 << 20, 1, Order::relaxed>},
               {"sched.queue.block", churn<1 << 21, 1, Order::relaxed, Order::acquiring>},
               {"sched.queue.block.batched", churn<1 << 21, 4, Order::fenced, Order::acquiring>}});
}
