//! Gathers and scatters.

use std::fmt::Debug;

use anyhow::Result;
use bytemuck::Pod;
use interwarp::{Error, Stream};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, random_bits};

type Three = [u8; 3];
type Point = [f32; 3];
type Wide = [u64; 6];

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![rows_move_whole<u8, u16, u32, u64, Three, Wide>]);
    suite.everywhere(1, tests![a_row_number_out_of_range_is_an_error]);
}

fn rows_move_whole<T: Pod + PartialEq + Debug>(case: &Case) -> Result<()> {
    let (mut rng, device) = (case.rng(), &case.device);
    for (len, count) in [(0, 0), (5, 0), (1, 9), case.size((300, 700), (300_000, 1_700_000))] {
        let values = random_bits::<T>(&mut rng, len);
        let rows = Vec::from_iter((0..count).map(|_| rng.usize(..len)));
        let narrow = Vec::from_iter(rows.iter().map(|&row| row as u32));
        let expected = Vec::from_iter(rows.iter().map(|&row| values[row]));
        assert_same(&device.gather(&values, &rows)?, &expected, len);
        assert_same(&device.gather(&values, &narrow)?, &expected, len);

        let (new, mut out) = (random_bits::<T>(&mut rng, count), case.upload(&values)?);
        device.scatter(&new, &narrow, &mut out)?;
        let mut offered = vec![Vec::new(); len];
        rows.iter().zip(new).for_each(|(&row, value)| offered[row].push(value));
        for (row, found) in out.to_vec()?.iter().enumerate() {
            let is_untouched = offered[row].is_empty() && *found == values[row];
            assert!(is_untouched || offered[row].contains(found), "row {row} is {found:?}");
        }
    }
    Ok(())
}

fn a_row_number_out_of_range_is_an_error(case: &Case) -> Result<()> {
    let (device, points) = (&case.device, [[1.0, 2.0, 3.0]; 4]);
    let outcome = device.gather::<Point, _>(&points, &[0, 3, 4, 9]);
    assert_error!(outcome, Error::RowOutOfRange { index: 2, len: 4, .. }, "index 2", "below 4");
    assert_error!(device.gather(&[(); 3], &[7]), Error::RowOutOfRange { index: 0, .. });
    assert_error!(device.gather(&points, &[-1i64]), Error::RowOutOfRange { index: 0, .. });
    assert_error!(device.gather(&points, &[1u64 << 32]), Error::RowOutOfRange { index: 0, .. });
    assert_error!(device.gather(&points[..0], &[0]), Error::RowOutOfRange { index: 0, len: 0, .. });

    let (mut words, mut rows) = (case.zeroed::<u32>(3)?, case.zeroed::<Point>(3)?);
    let outcome = device.scatter(&[7, 8, 9, 1], &[0, 1, 2, -5], &mut words);
    assert_error!(outcome, Error::RowOutOfRange { index: 3, len: 3, .. });
    assert_error!(
        device.scatter(&points, &[0, 3, 2, 1], &mut rows),
        Error::RowOutOfRange { index: 1, .. }
    );
    assert_eq!((words.to_vec()?, rows.to_vec()?), (vec![0; 3], vec![[0.0; 3]; 3]));
    assert_error!(
        device.scatter(&[7], &[0, 1], &mut words),
        Error::LengthMismatch { .. },
        "`rows`"
    );

    let (stream, values, rows) =
        (Stream::new(device)?, case.upload(&[5, 6])?, case.upload(&[1, 2, 0])?);
    words.fill(9)?;
    let queued = stream.gather_async(values.view(), rows.view(), words.output())?;
    assert_error!(queued.wait(), Error::RowOutOfRange { index: 1, .. });
    assert_eq!(words.to_vec()?, [6, 0, 5]);
    Ok(())
}
