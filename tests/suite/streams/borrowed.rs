//! Buffers that borrow memory, over ranges that overlap, nest, repeat and abut.

use std::ops::Range;

use anyhow::Result;
use interwarp::gpu::View;
use interwarp::{Buffer, Error};
use interwarp_test_kernels::launches::{scramble, scrambled};

use super::{alone, streams};
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(4, tests![overlapping_loans_of_a_buffer_keep_their_order]);
    suite.simulator(
        4,
        tests![
            overlapping_loans_of_foreign_memory_keep_their_order,
            loans_that_only_abut_do_not_wait_for_each_other,
            a_view_of_a_returned_loan_is_refused,
        ],
    );
}

const LEN: usize = 12;

/// # Safety
///
/// `start` names [`LEN`] numbers of the case's device, which outlive the result.
unsafe fn borrow(case: &Case, start: *mut u32, range: &Range<usize>) -> Buffer<u32> {
    let address = start.wrapping_add(range.start).expose_provenance() as u64;
    // SAFETY: the caller vouches for the numbers, and no launch here writes what it reads.
    unsafe { Buffer::from_raw(&case.device, address, range.len()) }
}

/// Borrows, uses and drops random ranges of zeros, on three streams, and returns what they must
/// hold in the end. Each read must show all the work that was queued before it.
///
/// # Safety
///
/// `start` names [`LEN`] zeros of the case's device.
unsafe fn use_at_random(case: &Case, start: *mut u32) -> Result<[u32; LEN]> {
    let (streams, mut rng, mut model) = (streams::<3>(case)?, case.rng(), [0; LEN]);
    let rounds = case.size(1, 20_000);
    let (mut ranges, mut loans) = (Vec::<Range<usize>>::new(), Vec::new());
    for _ in 0..400 {
        while loans.len() < 6 {
            let first = rng.usize(..LEN);
            let range = match rng.choice(&ranges) {
                Some(identical) if rng.u32(..4) == 0 => identical.clone(),
                _ => first..LEN.min(first + rng.usize(..7)),
            };
            // SAFETY: the caller vouches for the numbers.
            loans.push(unsafe { borrow(case, start, &range) });
            ranges.push(range);
        }
        let (this, other) = (rng.usize(..6), rng.usize(..6));
        let (range, source) = (ranges[this].clone(), ranges[other].clone());
        match rng.u32(..12) {
            0 => drop((ranges.swap_remove(this), loans.swap_remove(this))),
            1 => assert_eq!(loans[this].to_vec()?, model[range]),
            2 => {
                model[range.clone()].fill_with(|| rng.u32(..));
                loans[this].copy_from(&model[range])?;
            }
            _ if this != other && (range.end <= source.start || source.end <= range.start) => {
                let [out, input] = loans.get_disjoint_mut([this, other])?;
                let len = range.len().min(source.len());
                let args = (input.view(), rounds, out.output_slice(..len));
                let _ = streams[rng.usize(..3)].launch_with(alone(), scramble, args)?;
                for (to, from) in range.zip(source) {
                    model[to] = (0..rounds).fold(model[from], |value, _| scrambled(value));
                }
            }
            _ => {}
        }
    }
    Ok(model)
}

fn overlapping_loans_of_a_buffer_keep_their_order(case: &Case) -> Result<()> {
    let mut owner = case.zeroed::<u32>(LEN)?;
    // SAFETY: the owner is this long, and outlives the loans.
    let expected = unsafe { use_at_random(case, owner.output().as_ptr())? };
    assert_eq!(owner.to_vec()?, expected);
    Ok(())
}

/// No allocation holds all the loans here.
fn overlapping_loans_of_foreign_memory_keep_their_order(case: &Case) -> Result<()> {
    let mut foreign = [0; LEN];
    // SAFETY: the simulator's memory is the host's.
    let expected = unsafe { use_at_random(case, foreign.as_mut_ptr())? };
    assert_eq!(foreign, expected);
    Ok(())
}

/// Under seed 0 nothing runs unless the host waits for it.
fn loans_that_only_abut_do_not_wait_for_each_other(case: &Case) -> Result<()> {
    let (case, mut foreign) = (&case.resimulated(|simulation| simulation.seed(0)), [1; LEN]);
    let (start, [writer, reader]) = (foreign.as_mut_ptr(), streams(case)?);
    // SAFETY: the simulator's memory is the host's.
    let [before, mut written, after] =
        [0..3, 3..6, 6..9].map(|it| unsafe { borrow(case, start, &it) });
    let (input, mut out) = (case.upload(&[2; 3])?, case.zeroed(3)?);
    let write = writer.launch(scramble, (input.view(), 0, written.output()))?;
    reader.launch(scramble, (before.view().slice(3..), 0, out.output_slice(..0)))?.wait()?;
    reader.launch(scramble, (after.view(), 0, out.output()))?.wait()?;
    assert_eq!((before.to_vec()?, out.to_vec()?), (vec![1; 3], vec![1; 3]));
    drop((before, after));
    assert!(!write.is_ready()?);
    // Dropping a loan waits for its work, while the stream lives on.
    let _ = writer.launch(scramble, (input.view(), 1, written.output()))?;
    drop(written);
    assert_eq!(foreign[2..7], [1, scrambled(2), scrambled(2), scrambled(2), 1]);
    Ok(())
}

fn a_view_of_a_returned_loan_is_refused(case: &Case) -> Result<()> {
    // A bulk call needs its input aligned to 8 bytes.
    let mut foreign = [1u64 << 32 | 1; LEN / 2];
    let start = foreign.as_mut_ptr().cast();
    // SAFETY: the simulator's memory is the host's.
    let [whole, twin, part] = [0..8, 0..8, 0..4].map(|it| unsafe { borrow(case, start, &it) });
    // SAFETY: the array outlives the view.
    let view = unsafe { View::from_raw_parts(start, 8) };
    drop(whole);
    assert_eq!(case.device.sum(&twin)?, 8);
    drop(twin);
    assert_error!(case.device.sum(view), Error::WrongDevice);
    assert_eq!(case.device.sum(&part)?, 4);
    Ok(())
}
