//! Checks the kernel against a plain loop, under several schedules.

use collatz::{find_slow, steps};
use interwarp::{Buffer, Device, LaunchOptions, Queue, Simulation};

#[test]
fn finds_each_slow_start_once() -> interwarp::Result<()> {
    let numbers = Vec::from_iter(1..=500);
    let expected = Vec::from_iter(numbers.iter().copied().filter(|&n| steps(n) > 100));
    for (seed, threads) in [(1, 1), (2, 32), (3, 65)] {
        let device = Device::simulated_with(Simulation::new().seed(seed));
        let starts = Buffer::from_slice(&device, &numbers)?;
        let mut slow = Queue::with_capacity(&device, numbers.len())?;
        let mut most = Buffer::zeroed(&device, 1)?;

        let arguments = (starts.view(), 100, slow.view(), most.atomic_view());
        device.launch_with(LaunchOptions::new().block_threads(threads), find_slow, arguments)?;

        let mut found = slow.pop(numbers.len())?;
        found.sort();
        assert_eq!(found, expected);
        assert_eq!(most.to_vec()?, [143]);
    }
    Ok(())
}
