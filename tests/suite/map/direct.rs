//! The bulk inserts that go to the table directly. Small batches take a row with each thread;
//! larger ones drop a block's recent keys, and deal the rest over the lanes.

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Error, HashMap, Stream};

use super::script::{Bits, K4V4, K8V0, K8V8, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            skewed_rows_go_into_a_crowded_table<K4V4, K8V0, K8V8>,
            each_refused_row_is_counted<K4V4, K8V8>,
        ],
    );
}

fn sizes(case: &Case) -> [usize; 3] {
    [case.size(40, 9_000), case.size(170, 40_000), case.size(1_300, 700_000)]
}

/// The number of each row's key: half the rows share a few, and the others have their own.
fn skewed(case: &Case, rows: usize) -> Vec<usize> {
    let number =
        |row: usize| if row.is_multiple_of(2) { row / 2 } else { row.trailing_ones() as usize };
    let mut numbers = Vec::from_iter((0..rows).map(number));
    case.rng().shuffle(&mut numbers);
    numbers
}

fn skewed_rows_go_into_a_crowded_table<C: SizeClass>(case: &Case) -> Result<()> {
    let device = case.device.forcing(BulkPath::Direct);
    let stream = Stream::new(&device)?;
    for rows in sizes(case) {
        let (numbers, distinct) = (skewed(case, rows), rows / 2);
        let key =
            |number: usize| C::Key::EXTREMES.get(number).copied().unwrap_or(C::Key::nth(number));
        let keys = case.upload(&Vec::from_iter(numbers.iter().copied().map(key)))?;
        let mut map: Map<C> = HashMap::with_slots(&device, distinct * 21 / 20)?;
        // An insert, one that must change nothing, and an assignment.
        for (call, kept) in [(0, 0), (1, 0), (2, 2)] {
            let value = |call: usize, number: usize| match (number + call) % 9 {
                extreme @ ..6 => C::Value::EXTREMES[extreme],
                _ => C::Value::nth(number + call),
            };
            let values =
                case.upload(&Vec::from_iter(numbers.iter().map(|&number| value(call, number))))?;
            let queue =
                if call == 2 { HashMap::insert_or_assign_async } else { HashMap::insert_async };
            let new_keys =
                queue(&mut map, &stream, keys.view(), values.view(), None)?.wait()?.new_keys();
            assert_eq!((new_keys, map.len()?), (if call == 0 { distinct } else { 0 }, distinct));
            let due =
                (0..distinct + 50).map(|number| (number < distinct).then(|| value(kept, number)));
            let found = map.get(&Vec::from_iter((0..distinct + 50).map(key)))?;
            assert_same(&found, &Vec::from_iter(due), (rows, call));
        }
    }
    Ok(())
}

fn each_refused_row_is_counted<C: SizeClass>(case: &Case) -> Result<()> {
    let device = case.device.forcing(BulkPath::Direct);
    for rows in sizes(case) {
        let mut map: Map<C> = HashMap::with_slots(&device, rows / 8)?;
        // Every key comes three times, so a block meets refused keys again.
        let keys = C::Key::sequence(0..(rows / 3).max(2 * map.slots())).repeat(3);
        let (on_device, values) =
            (case.upload(&keys)?, case.upload(&C::Value::sequence(0..keys.len()))?);
        let insert =
            map.insert_async(&Stream::new(&device)?, on_device.view(), values.view(), None)?;
        let absent = map.contains(&keys)?.into_iter().filter(|is_there| !is_there).count();
        assert_error!(insert.wait(), Error::TableFull { refused, .. } if *refused == absent);
        assert_eq!((map.len()?, absent), (map.slots(), keys.len() - 3 * map.slots()));
    }
    Ok(())
}
