"""What each rank runs for test_distributed.py. Its arguments are a back end, a job and a folder."""

import datetime
import os
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import interwarp
from interwarp import distributed
from interwarp.distributed import _exchange

BACKEND, JOB, FOLDER = sys.argv[1], sys.argv[2], Path(sys.argv[3])
DEVICE = "cpu" if os.environ["INTERWARP_DEVICE"] == "simulator" else "cuda"
# With none named, PyTorch takes NCCL for GPUs.
dist.init_process_group(
    None if BACKEND == "nccl" else BACKEND, timeout=datetime.timedelta(seconds=60)
)
RANK, COUNT = dist.get_rank(), dist.get_world_size()
ROWS = 30 if DEVICE == "cpu" else 3000
_exchange.PIECE_BYTES = 5 * ROWS


def columns(seed, values):
    """This rank's rows, and those of all. Half have one key, and rank 1 has none."""
    generator = torch.Generator().manual_seed(seed)
    parts = [
        torch.randint(-values, values, (ROWS * (rank != 1),), generator=generator).clamp(min=0)
        for rank in range(COUNT)
    ]
    return parts[RANK].to(DEVICE), torch.cat(parts).to(DEVICE)


def rows_of(*results):
    return sorted(zip(*(it.tolist() for it in results if it is not None), strict=True))


def rows_of_all(*results):
    everyones = [None] * COUNT
    dist.all_gather_object(everyones, rows_of(*results))
    return sorted(row for rows in everyones for row in rows)


def operations():
    (keys, all_keys), (values, all_values) = columns(1, ROWS), columns(2, 9)
    found = distributed.unique(keys, return_counts=True)
    assert rows_of_all(*found) == rows_of(*torch.unique(all_keys, return_counts=True))

    wanted = (["sum", "min", "max", "count"], "mean")
    results = []
    for module, key, value in [(distributed, keys, values), (interwarp, all_keys, all_values)]:
        distinct, (exact, mean) = module.group_by(
            (key % 5, (key % 2).to(torch.int16)), (value, value.float()), wanted
        )
        results.append((*distinct, *exact, mean.round(decimals=9)))
    assert rows_of_all(*results[0]) == rows_of(*results[1])

    right, all_right = columns(3, ROWS)
    right, all_right = (it + (it == 0) * (DEVICE == "cuda") * 7 for it in (right, all_right))
    for how in ["inner", "left", "right", "full", "semi", "anti"]:
        found = distributed.join(keys, right, how)
        assert rows_of_all(*found) == rows_of(*interwarp.join(all_keys, all_right, how)), how


def errors():
    keys, is_last = torch.arange(3, device=DEVICE), RANK == COUNT - 1
    with pytest.raises(TypeError, match=f"^on rank {COUNT - 1}: keys: "):
        distributed.unique([1] if is_last else keys)
    if COUNT > 1:
        with pytest.raises(TypeError, match="^keys: .*int32"):
            distributed.unique(keys.int() if is_last else keys)
    interwarp.empty_cache()
    many = torch.arange(3 if not is_last else 1 << 24, device=DEVICE)
    interwarp.set_memory_limit(interwarp.held_bytes() if is_last else None)
    with pytest.raises(MemoryError, match=f"^on rank {COUNT - 1}: "):
        distributed.unique(many)
    interwarp.set_memory_limit(None)


def sharded_map():
    keys, all_keys = columns(4, ROWS)
    table = distributed.ShardedMap(keys, (3 * keys).to(torch.uint16))
    table.remove(keys[keys % 4 == 1])
    sought = torch.arange(ROWS, device=DEVICE).flip(0)[RANK:].repeat(2)
    values, found = table.get(sought)
    assert found.equal(torch.isin(sought, all_keys) & (sought % 4 != 1))
    assert values.tolist() == (3 * sought * found).tolist()

    table.save(FOLDER / f"map-{COUNT}")
    with pytest.raises(OSError, match="has a map already"):
        table.save(FOLDER / f"map-{COUNT}")
    loaded = distributed.ShardedMap.load(FOLDER / f"map-{COUNT}", device=DEVICE)
    assert loaded.size() == table.size() and loaded.get(sought)[0].tolist() == values.tolist()

    # Four ranks have saved it.
    sample = distributed.ShardedMap.load(Path(__file__).parent / "sharded-map-1", device=DEVICE)
    values, found = sample.get(torch.arange(10, device=DEVICE))
    assert values.tolist() == [key / 2 for key in range(9)] + [0] and sample.size() == 9


if JOB == "die":
    if RANK == 1:
        os._exit(0)
    with pytest.raises(RuntimeError):
        distributed.unique(torch.arange(3, device=DEVICE))
else:
    operations()
    errors()
    sharded_map()
    dist.destroy_process_group()
(FOLDER / f"passed-{RANK}").touch()
