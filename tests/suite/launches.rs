//! Grids, indices, arguments and buffers.

use anyhow::Result;
use interwarp::{Buffer, Device, LaunchOptions};
use interwarp_test_kernels::launches::{
    Arguments, Census, Graph, Position, echo, in_degrees, positions, scramble, scrambled,
};
use interwarp_test_kernels::queue::{Parcel, Task};

use crate::harness::{Case, Suite};
use crate::queue::Cargo;
use crate::support::{assert_same, block_threads, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            threads_know_their_places,
            the_default_grid_comes_from_occupancy,
            arguments_of_any_layout_arrive_intact,
            a_derived_struct_of_views_is_one_argument,
            an_output_slice_leaves_the_rest_alone,
            buffers_copy_both_ways,
            the_device_names_its_target,
        ],
    );
    suite.gpu(tests![two_handles_on_one_gpu_share_buffers]);
}

fn unflatten(rank: usize, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let rank = rank as u32;
    [rank % width, rank / width % height, rank / width / height]
}

fn threads_know_their_places(case: &Case) -> Result<()> {
    for (grid_shape, block_shape) in
        [([1, 1, 1], [1, 1, 1]), ([5, 1, 1], [33, 1, 1]), ([2, 3, 4], [5, 3, 7])]
    {
        let options = LaunchOptions::new().grid_shape(grid_shape).block_shape(block_shape);
        let grid = case.device.grid_for(options, positions)?;
        assert_eq!((grid.shape(), grid.block_shape()), (grid_shape, block_shape));
        let (threads, size) = (grid.threads(), block_threads(grid));
        // The last round is only half full.
        let mut out = case.upload(&vec![Position::default(); 2 * threads + threads / 2])?;
        assert_eq!(case.device.launch_with(options, positions, (out.output(),))?, grid);

        let position = |rank: usize| Position {
            lane: (rank % size % 32) as u32,
            thread_index: unflatten(rank % size, block_shape),
            block_shape,
            rank_in_block: (rank % size) as u32,
            block_threads: size as u32,
            block_index: unflatten(rank / size, grid_shape),
            grid_shape,
            block_rank: rank / size,
            blocks: grid.blocks(),
            rank,
            threads,
        };
        let expected: Vec<_> = (0..out.len()).map(|index| position(index % threads)).collect();
        assert_same(&out.to_vec()?, &expected, grid);
    }
    Ok(())
}

fn the_default_grid_comes_from_occupancy(case: &Case) -> Result<()> {
    let (device, options) = (&case.device, LaunchOptions::new());
    let mut out = case.upload(&[Position::default()])?;
    let full = device.launch(positions, (out.output(),))?;
    assert_eq!((full, out.to_vec()?[0].threads), (case.full_grid(positions)?, full.threads()));
    assert!(full.blocks() > 2, "{full}");

    let size = block_threads(full);
    for (items, blocks) in [(0, 1), (size, 1), (size + 1, 2), (usize::MAX, full.blocks())] {
        assert_eq!(device.grid_for(options.items(items), positions)?.blocks(), blocks);
    }
    let large = device.grid_for(options.block_threads(1024), positions)?;
    assert!(device.is_simulated() || large.blocks() < full.blocks(), "{large} against {full}");
    Ok(())
}

fn arguments_of_any_layout_arrive_intact(case: &Case) -> Result<()> {
    for number in 0..4 {
        let (task, parcel) = (Task::numbered(number), Parcel::numbered(number));
        let mut out =
            case.upload(&[Arguments(0, 0.0, [0; 3], Task::Stop, 0, Parcel::numbered(9))])?;
        case.device.launch(echo, (200, -2.5, (), [1, 2, 65535], task, -7, parcel, out.output()))?;
        assert_eq!(out.to_vec()?, [Arguments(200, -2.5, [1, 2, 65535], task, -7, parcel)]);
    }
    Ok(())
}

fn a_derived_struct_of_views_is_one_argument(case: &Case) -> Result<()> {
    let (offsets, targets) = (case.upload(&[0, 2, 2, 5, 6])?, case.upload(&[1, 2, 0, 1, 2, 1])?);
    let mut degrees = case.zeroed(6)?;
    let graph = Graph { offsets: offsets.view(), targets: targets.view() };
    let census = Census { weight: 100, graph, degrees: degrees.atomic_view().slice(1..=4) };
    case.device.launch(in_degrees, (census,))?;
    assert_eq!(degrees.to_vec()?, [0, 100, 300, 200, 0, 0]);
    Ok(())
}

fn an_output_slice_leaves_the_rest_alone(case: &Case) -> Result<()> {
    let (input, mut out) = (case.upload(&[10, 11, 12, 13])?, case.upload(&[7; 5])?);
    case.device.launch(scramble, (input.view().slice(2..), 1, out.output_slice(1..3)))?;
    case.device.launch(scramble, (input.view(), 1, out.output_slice(5..)))?;
    assert_eq!(out.to_vec()?, [7, scrambled(12), scrambled(13), 7, 7]);
    Ok(())
}

fn buffers_copy_both_ways(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for len in [0, 1, 3, 100_001] {
        let (first, second) = (random_bits::<u8>(&mut rng, len), random_bits(&mut rng, len));
        let mut buffer = case.upload(&first)?;
        assert_eq!((buffer.len(), buffer.is_empty()), (len, len == 0));
        assert_same(&buffer.to_vec()?, &first, "a new buffer");
        buffer.copy_from(&second)?;
        assert_same(&buffer.to_vec()?, &second, "an overwritten buffer");
        buffer.zero()?;
        assert_same(&buffer.to_vec()?, &vec![0; len], "a zeroed buffer");
    }
    Ok(())
}

fn the_device_names_its_target(case: &Case) -> Result<()> {
    let device = &case.device;
    assert!(device.to_string().starts_with(device.name()), "{device}");
    assert!(device.baseline().to_string().contains("sm_75"));
    assert_eq!(device.counter("no such event"), case.size(Some(0), None));
    assert_eq!(device.raw_context().is_null(), device.is_simulated());
    Ok(())
}

fn two_handles_on_one_gpu_share_buffers(case: &Case) -> Result<()> {
    let buffer = Buffer::from_slice(&Device::open(0)?, &[1u32, 2])?;
    assert_eq!(case.device.sum(&buffer)?, 3);
    Ok(())
}
