//! Interleavings too rare for a seeded schedule, played by one thread.

use interwarp_sim::{Counters, SimulatedGrid, Simulation};

use super::*;

/// Runs `script` on an empty ring of two cells.
fn on_ring(script: impl Fn(Ring<'_>)) {
    let mut words = [0u64; 6];
    let range = words.as_mut_ptr_range();
    // SAFETY: the array outlives the launch, and only the view touches it.
    let view = unsafe { AtomicView::from_raw_parts(range.start, 6) };
    let [tail, published, head, deep] = [0, 1, 2, 3].map(|index| view.at(index));
    let ring = Ring { tail, published, head, deep, cells: view.slice(4..), shift: 1 };
    let memory = range.start.addr()..range.end.addr();
    let grid = SimulatedGrid {
        host: None,
        blocks: [1; 3],
        threads: [1; 3],
        memory: core::slice::from_ref(&memory),
        sm90: true,
        shared_bytes: 0,
        ordinal: 0,
        body: &|| script(ring),
    };
    // SAFETY: the scripts start no thread, so they lend nothing out.
    let ran = unsafe { interwarp_sim::run(&Simulation::new(), &grid, &mut Counters::default()) };
    ran.unwrap().unwrap();
}

#[test]
fn a_push_stays_out_once_its_pop_has_passed_a_full_cell() {
    on_ring(|ring| {
        assert!(ring.fill(0, 7));
        // The pops of the cell's three laps all hold tickets, and the last comes first.
        ring.head.store(5, Relaxed, Device);
        assert_eq!(
            [
                ring.drain(4, Publishing::Memory),
                ring.drain(0, Publishing::Memory),
                ring.drain(2, Publishing::Memory)
            ],
            [None, Some(7), None]
        );
        assert!(!ring.fill(2, 8));
        assert!(!ring.fill(4, 9));
        assert!(ring.fill(6, 10));
        assert_eq!(ring.drain(6, Publishing::Memory), Some(10));
    });
}

#[test]
fn words_keep_their_order_while_the_lap_wraps() {
    on_ring(|ring| {
        let start = (1 << 31) - 8;
        for counter in [ring.tail, ring.published, ring.head] {
            counter.store(start, Relaxed, Device);
        }
        for ticket in [start - 2, start - 1] {
            let (cell, lap) = ring.locate(ticket);
            cell.store(lap, Relaxed, Device);
        }
        for word in 0..16 {
            ring.release_and_put(word);
            assert_eq!(ring.take(Publishing::Memory).map(|(word, _)| word), Some(word));
        }
        assert!(ring.take(Publishing::Memory).is_none());
        assert_eq!(ring.head.load(Relaxed, Device), start + 16, "a ticket was wasted");
    });
}

#[test]
fn laps_compare_across_their_wrap() {
    let last = RingCell::LAP;
    assert!(RingCell::holding(last, u32::MAX).is_before(0));
    assert!(!RingCell(RingCell::PASSED).is_before(last));
    assert!(!RingCell::holding(last, 0).is_before(last));
    assert_eq!(RingCell::holding(last, 7).word_of(last), Some(7));
    assert_eq!(RingCell::holding(last, 7).word_of(0), None);
}
