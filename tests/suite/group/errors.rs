//! Bad calls name their cause, and change nothing.

use anyhow::Result;
use interwarp::{Aggregator, Buffer, Device, Error, Measures, Stats, Stream, group_by};

use super::{PATHS, forcing};
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            sizes_over_a_limit_are_named,
            unequal_lengths_are_named,
            memory_of_another_device_is_refused
        ],
    );
}

fn sizes_over_a_limit_are_named(case: &Case) -> Result<()> {
    let new =
        |capacity| Aggregator::<u32, f32>::with_capacity(&case.device, capacity, Measures::ALL);
    assert_error!(new(1 << 38), Error::OutOfMemory { .. });
    assert_error!(new(usize::MAX / 2), Error::TooLarge { .. }, "capacity");
    assert_error!(new(0)?.blank_groups(usize::MAX), Error::TooLarge { .. });
    Ok(())
}

fn unequal_lengths_are_named(case: &Case) -> Result<()> {
    macro_rules! assert_mismatch {
        ($result:expr, $what:literal) => {
            assert_error!($result, Error::LengthMismatch { expected: 3, found: 2, .. }, $what)
        };
    }
    let (device, stream) = (&case.device, &Stream::new(&case.device)?);
    let (three, mut two, mut flags) =
        (case.zeroed::<u32>(3)?, case.zeroed::<u32>(2)?, case.zeroed(2)?);
    let (keys, mut table) = (three.view(), Aggregator::<u32, u32>::new(device, Measures::SUM)?);
    assert_mismatch!(table.add(&three, &two), "values");
    assert_mismatch!(table.add_async(stream, keys, two.view(), None), "values");
    assert_mismatch!(table.add_async(stream, keys, keys, Some(flags.output())), "refused");
    assert_mismatch!(table.merge(&three, &[Stats::of(1); 2]), "partials");
    assert_mismatch!(table.numbers_async(stream, keys, two.output()), "numbers");
    assert_mismatch!(group_by(device, &three, (&three, &[0f64; 2]), [Measures::SUM; 2]), "values");

    let mut others = Aggregator::<u32, u32>::new(device, Measures::MEAN)?.blank_groups(1)?;
    assert_error!(table.groups_async(stream, &mut others), Error::InvalidLaunch { .. }, "measure");
    assert!(table.is_empty()?);
    Ok(())
}

fn memory_of_another_device_is_refused(case: &Case) -> Result<()> {
    let (other, stream) = (Device::simulated(), Stream::new(&case.device)?);
    let (foreign, own) = (Buffer::<u32>::zeroed(&other, 300)?, case.zeroed::<u32>(300)?);
    let mut flags = Buffer::zeroed(&other, 300)?;
    for path in PATHS {
        let mut table =
            Aggregator::<u32, (u32, u32)>::new(&forcing(case, path, 300)?, [Measures::SUM; 2])?;
        assert_error!(table.add(&foreign, (&own, &own)), Error::WrongDevice);
        assert_error!(table.add(&own, (&foreign, &own)), Error::WrongDevice);
        assert_error!(table.add(&own, (&own, &foreign)), Error::WrongDevice);
        let (keys, refused) = (own.view(), Some(flags.output()));
        assert_error!(table.add_async(&stream, keys, (keys, keys), refused), Error::WrongDevice);
        assert_error!(
            table.add_async(&Stream::new(&other)?, keys, (keys, keys), None),
            Error::WrongDevice
        );
        assert!(table.is_empty()?);
    }
    Ok(())
}
