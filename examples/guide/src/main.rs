//! Launches the kernel.

use interwarp::{Buffer, Device, Queue};

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn run() -> interwarp::Result<()> {
    let device = Device::open_or_simulate(|why| eprintln!("using the simulator: {why}"))?;
    let starts = Buffer::from_slice(&device, &Vec::from_iter(1..=10_000))?;
    let mut slow = Queue::with_capacity(&device, starts.len())?;
    let mut most = Buffer::zeroed(&device, 1)?;

    device.launch(collatz::find_slow, (starts.view(), 250, slow.view(), most.atomic_view()))?;

    let mut found = slow.pop(starts.len())?;
    found.sort();
    println!("over 250 steps: {found:?}");
    println!("most steps: {}", most.to_vec()?[0]);
    Ok(())
}
