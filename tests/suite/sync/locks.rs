//! The mutex, the semaphore and the once cell.

use anyhow::Result;
use interwarp::{Error, Mutex, OnceCell, Semaphore};
use interwarp_test_kernels::sync::locks::{
    START, count_under_mutex, elect, elect_at_last, hold_permits,
};

use super::Teams;
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        4,
        tests![
            a_mutex_excludes_and_orders,
            permits_bound_the_holders,
            one_thread_fills_a_once_cell,
            a_failed_initialiser_leaves_the_cell_to_the_next,
        ],
    );
    suite.everywhere(1, tests![owners_hold_any_number_and_reset]);
}

/// Few threads go round often, so that they meet; many go round once.
fn rounds(case: &Case, teams: Teams) -> u32 {
    if teams.grid.threads() < 10 { case.size(20, 2000) } else { 1 }
}

/// Has each thread lock a new mutex `rounds` times, checks all, and returns a team's turns.
pub fn count_turns(
    case: &Case,
    mutex: &mut Mutex<[u32; 4]>,
    teams: Teams,
    rounds: u32,
) -> Result<u32> {
    let results = teams.run(case, |options, team, out| {
        case.device.launch_with(options, count_under_mutex, (mutex.view(), team, rounds, out))
    })?;
    let total = rounds * teams.size() as u32;
    let after = |turns: u32| [0, 1, 2, 3].map(|i| START[i].wrapping_add(turns * (i as u32 + 1)));
    for (plain, seen) in results {
        assert_eq!(plain[0], total, "{teams:?}");
        assert!(seen.contains(&after(total)), "{teams:?}");
        assert!(seen.iter().all(|&value| value == after(value[2] / 3)), "{teams:?}");
    }
    assert_eq!(mutex.get()?, after(if teams.per_block { 0 } else { total }));
    Ok(total)
}

fn a_mutex_excludes_and_orders(case: &Case) -> Result<()> {
    for teams in Teams::all(case, count_under_mutex)? {
        count_turns(case, &mut Mutex::new(&case.device, START)?, teams, rounds(case, teams))?;
    }
    Ok(())
}

/// Has each thread hold one of the `permits` `rounds` times, and checks all.
pub fn hold(
    case: &Case,
    semaphore: &mut Semaphore,
    teams: Teams,
    [permits, rounds]: [u32; 2],
) -> Result<()> {
    let mut holders = case.zeroed(teams.grid.blocks())?;
    let results = teams.run(case, |options, team, out| {
        let args = (semaphore.view(), team, [permits, rounds], holders.atomic_view(), out);
        case.device.launch_with(options, hold_permits, args)
    })?;
    for (plain, most) in results {
        assert!(most.iter().all(|most| (1..=permits).contains(most)), "{teams:?}");
        assert_eq!(plain[0], if permits == 1 { rounds * teams.size() as u32 } else { 0 });
    }
    assert_eq!(semaphore.available()?, permits.into());
    Ok(())
}

fn permits_bound_the_holders(case: &Case) -> Result<()> {
    for teams in Teams::all(case, hold_permits)? {
        for permits in [1, 3] {
            let mut semaphore = Semaphore::new(&case.device, permits.into())?;
            hold(case, &mut semaphore, teams, [permits, rounds(case, teams)])?;
        }
    }
    Ok(())
}

fn one_thread_fills_a_once_cell(case: &Case) -> Result<()> {
    for teams in Teams::all(case, elect)? {
        let mut cell = OnceCell::new(&case.device)?;
        let results = teams.run(case, |options, team, out| {
            case.device.launch_with(options, elect, (cell.view(), team, out))
        })?;
        for (plain, seen) in &results {
            let leader = seen[0][0];
            assert_same(seen, &vec![[leader, !leader, 5, 1]; teams.size()], teams);
            assert_eq!(plain.iter().sum::<u32>(), 1, "{teams:?}");
        }
        let [leader, a, b, _] = results[0].1[0];
        assert_eq!(cell.get()?, (!teams.per_block).then_some([leader, a, b]));
    }
    Ok(())
}

fn owners_hold_any_number_and_reset(case: &Case) -> Result<()> {
    let device = &case.device;
    assert_eq!(Mutex::many(device, 2, ())?.to_vec()?, [(); 2]);
    assert_eq!(Mutex::many(device, 3, [1u8, 2, 3])?.to_vec()?, [[1, 2, 3]; 3]);
    assert_eq!(Mutex::many(device, 2, [u8::MAX; 13])?.to_vec()?, [[u8::MAX; 13]; 2]);
    assert_eq!(Mutex::new(device, -0.5f64)?.get()?, -0.5);

    assert_eq!(Semaphore::new(device, u64::MAX)?.available()?, i64::MAX as u64);
    let mut none = Semaphore::many(device, 0, 1)?;
    assert!(none.views().is_empty() && none.to_vec()?.is_empty());
    assert_error!(none.available(), Error::LengthMismatch { found: 0, .. });
    assert_error!(Semaphore::many(device, usize::MAX, 1), Error::TooLarge { .. });

    let mut mutexes = Mutex::many(device, 3, START)?;
    let teams = Teams { grid: case.grid(count_under_mutex, 1, 1)?, per_block: false };
    teams.run(case, |options, team, out| {
        device.launch_with(options, count_under_mutex, (mutexes.views().at(1), team, 1, out))
    })?;
    assert_eq!(mutexes.to_vec()?, [START, [0, 9, 3, 13], START]);
    mutexes.reset()?;
    assert_eq!(mutexes.to_vec()?, [START; 3]);
    mutexes.reset_to([1, 2, 3, 4])?;
    mutexes.reset()?;
    assert_eq!(mutexes.to_vec()?, [[1, 2, 3, 4]; 3]);
    Ok(())
}

fn a_failed_initialiser_leaves_the_cell_to_the_next(case: &Case) -> Result<()> {
    let threads = case.size(70, 3000);
    for failures in [0, 9, threads] {
        let (mut cell, mut attempts, mut out) =
            (OnceCell::new(&case.device)?, case.zeroed(1)?, case.zeroed(threads as usize)?);
        case.device.launch(
            elect_at_last,
            (cell.view(), failures, attempts.scatter_view(), out.output()),
        )?;
        let mut expected = vec![failures + 1; threads as usize];
        expected[..failures as usize].fill(0);
        assert_eq!(sorted(out.to_vec()?), expected);
        assert_eq!(attempts.to_vec()?, [threads.min(failures + 1)]);
        assert_eq!(cell.get()?, (failures < threads).then_some(failures + 1));
    }
    Ok(())
}
