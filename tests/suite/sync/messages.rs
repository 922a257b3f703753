//! The latch, the cells and the mailbox.

use anyhow::Result;
use interwarp::{Cell, Latch, Mailbox};
use interwarp_test_kernels::sync::messages::{gather, post, watch_four_floats, watch_two_floats};

use super::Teams;
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(4, tests![a_latch_opens_after_the_last_count]);
}

fn a_latch_opens_after_the_last_count(case: &Case) -> Result<()> {
    for teams in Teams::all(case, gather)? {
        let size = teams.size() as u32;
        let mut latch = Latch::new(&case.device, size.into())?;
        let mut run = |teams: Teams| {
            teams.run(case, |options, team, out| {
                case.device.launch_with(options, gather, (latch.view(), team, out))
            })
        };
        let expected = Vec::from_iter((1..=size).map(|next| next % size + 1));
        run(teams)?.iter().for_each(|(_, seen)| assert_same(seen, &expected, teams));
        // This counts past zero.
        assert_eq!(run(Teams { grid: case.grid(gather, 1, 1)?, ..teams })?[0].1, [1]);
        assert_eq!(latch.count()?, if teams.per_block { size.into() } else { 0 });
    }
    assert_eq!(Latch::new(&case.device, u64::MAX)?.count()?, i64::MAX as u64);
    Ok(())
}

pub fn cells_never_tear(case: &Case) -> Result<()> {
    let last = case.size(12, 3000);
    macro_rules! watch {
        ($kernel:ident, $lanes:literal) => {
            for teams in Teams::all(case, $kernel)? {
                let mut cell = Cell::new(&case.device, [0.0; $lanes])?;
                let results = teams.run(case, |options, team, out| {
                    case.device.launch_with(options, $kernel, (cell.view(), team, last, out))
                })?;
                results
                    .iter()
                    .for_each(|(_, seen)| assert_same(seen, &vec![last; teams.size()], teams));
                assert_eq!(cell.get()?, [if teams.per_block { 0.0 } else { last as f32 }; $lanes]);
            }
        };
    }
    watch!(watch_two_floats, 2);
    watch!(watch_four_floats, 4);
    Ok(())
}

pub fn each_message_arrives_once_and_whole(case: &Case) -> Result<()> {
    // Few threads find their tries succeed only now and then.
    let all = Teams::all(case, post)?;
    for &teams in all.iter().chain(all[4..].iter().cycle().take(20)) {
        exchange(case, &mut Mailbox::new(&case.device)?, teams)?;
    }
    Ok(())
}

/// Has half of each team send to the other half, and checks all.
pub fn exchange(case: &Case, mailbox: &mut Mailbox<[u32; 7]>, teams: Teams) -> Result<()> {
    let results = teams.run(case, |options, team, out| {
        case.device.launch_with(options, post, (mailbox.view(), team, out))
    })?;
    for (_, senders) in results {
        let expected = Vec::from_iter((0..teams.size() as u32).step_by(2));
        assert_same(&sorted(senders.into_iter().skip(1).step_by(2)), &expected, teams);
    }
    assert_eq!(mailbox.peek()?, None);
    Ok(())
}
