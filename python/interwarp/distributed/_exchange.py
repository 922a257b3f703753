"""Moves rows between ranks, and keeps the ranks together when one fails."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from .. import _native
from .._columns import Keys, split
from .._device import choose

# The most that a rank sends, or receives, in one collective call.
PIECE_BYTES = 64 << 20

_ERRORS = {kind.__name__: kind for kind in (MemoryError, TypeError, ValueError, OSError)}


class Route(NamedTuple):
    """Where a rank's rows go: their numbers rank by rank, and how many each rank gets."""

    rows: Tensor
    sizes: list[int]


class Arrival(NamedTuple):
    """The columns that a rank has received, and how many of their rows came from each rank."""

    columns: list[Tensor]
    sizes: list[int]

    def sources(self) -> Tensor:
        """The rank from which each row came."""
        return torch.repeat_interleave(torch.tensor(self.sizes, device=self.columns[0].device))


class Ranks:
    """The ranks of a process group."""

    def __init__(self, group: Any) -> None:
        self._group = group
        self.rank, self.count = dist.get_rank(group), dist.get_world_size(group)
        # NCCL reads the GPU's memory, and the other back ends the host's.
        on_gpu = "nccl" in dist.get_backend_config(group)
        self._wire = torch.device(f"cuda:{torch.cuda.current_device()}" if on_gpu else "cpu")

    def gather(self, own: Any) -> list[Any]:
        """A small object from each rank."""
        everyones: list[Any] = [None] * self.count
        dist.all_gather_object(everyones, own, group=self._group)
        return everyones

    def _greatest(self, number: int) -> int:
        greatest = torch.tensor([number], device=self._wire)
        dist.all_reduce(greatest, dist.ReduceOp.MAX, group=self._group)
        return int(greatest)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Work that each rank does by itself. If it fails on any, all raise the first's error."""
        failure = None
        try:
            yield
        except Exception as error:
            failure = error
        if self._greatest(failure is not None):
            kind = MemoryError if isinstance(failure, torch.OutOfMemoryError) else type(failure)
            name = next((name for name, it in _ERRORS.items() if issubclass(kind, it)), "")
            errors = self.gather(None if failure is None else (name, str(failure)))
            rank, (name, text) = next(it for it in enumerate(errors) if it[1] is not None)
            raise _ERRORS.get(name, RuntimeError)(f"on rank {rank}: {text}") from failure

    def check(self, options: object, **arguments: Any) -> None:
        """Fails unless all ranks have the same `options`, and columns of the same types."""
        with self.together():
            for name, columns in arguments.items():
                if not all(isinstance(it, Tensor) and it.dim() == 1 for it in split(columns)):
                    raise TypeError(f"{name}: it must be tensors of one dimension")
        types = {name: [str(it.dtype) for it in split(all_)] for name, all_ in arguments.items()}
        everyones = self.gather((options, types))
        for rank, (their_options, theirs) in enumerate(everyones):
            if their_options != everyones[0][0]:
                raise ValueError(f"rank {rank} asks for {their_options}, unlike rank 0")
            for name, expected in everyones[0][1].items():
                if theirs[name] != expected:
                    raise TypeError(
                        f"{name}: it has {theirs[name]} on rank {rank}, but {expected} on rank 0"
                    )

    def by_keys(self, keys: Any) -> Route:
        """The route of each key to the rank that owns it."""
        device = choose(None, split(keys))
        given = Keys(device, "keys", keys)
        rows, sizes = _native.shards(device, given.columns, self.count)
        return Route(given.kinds[0].make(rows), sizes)

    def to_ranks(self, ranks: Tensor) -> Route:
        """The route of each row to a rank of its own."""
        return Route(ranks.argsort(), torch.bincount(ranks, minlength=self.count).tolist())

    def send(self, columns: Sequence[Tensor], sizes: list[int]) -> Arrival:
        """Sends the first rows to rank 0, the next to rank 1, and so on, by these `sizes`."""
        counts = torch.tensor([sizes, sizes], device=self._wire)
        dist.all_to_all_single(counts[1], counts[0], group=self._group)
        coming: list[int] = counts[1].tolist()
        most = self._greatest(max(sizes))
        share = min(PIECE_BYTES // self.count, 8 * most) or 1
        with self.together():
            received = [column.new_empty(sum(coming)) for column in columns]
            sent = [column.contiguous() for column in columns]
            staging = torch.empty((2, share * self.count), dtype=torch.uint8, device=self._wire)
        for ours, theirs in zip(sent, received, strict=True):
            # Not every back end knows every type, so rows travel as bytes.
            outgoing, incoming = _parts(ours, sizes), _parts(theirs, coming)
            for start in range(0, most * ours.element_size(), share):
                self._send_piece(
                    [part[start : start + share] for part in outgoing],
                    [part[start : start + share] for part in incoming],
                    staging,
                )
        return Arrival(received, coming)

    def _send_piece(self, outgoing: list[Tensor], incoming: list[Tensor], staging: Tensor) -> None:
        sizes = [[len(part) for part in parts] for parts in (outgoing, incoming)]
        sent, received = staging[0, : sum(sizes[0])], staging[1, : sum(sizes[1])]
        for place, part in zip(sent.split(sizes[0]), outgoing, strict=True):
            place.copy_(part)
        dist.all_to_all_single(received, sent, sizes[1], sizes[0], group=self._group)
        for place, part in zip(incoming, received.split(sizes[1]), strict=True):
            place.copy_(part)


def as_bytes(column: Tensor) -> Tensor:
    """The memory of a contiguous column."""
    return column.view(torch.uint8) if len(column) else column.new_empty(0, dtype=torch.uint8)


def _parts(column: Tensor, sizes: list[int]) -> list[Tensor]:
    ends = itertools.accumulate((size * column.element_size() for size in sizes), initial=0)
    return [as_bytes(column)[start:end] for start, end in itertools.pairwise(ends)]


def take(columns: Sequence[Tensor], rows: Tensor) -> list[Tensor]:
    """The `rows` of each column. They move as signed integers, which PyTorch can always index."""
    signed = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return [it.view(signed[it.element_size()])[rows].view(it.dtype) for it in columns]
