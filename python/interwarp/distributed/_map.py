"""A hash map whose keys are divided among the ranks."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .._containers import HashMap
from .._keys import unique
from ._exchange import Ranks, as_bytes, take

_FORMAT, _VERSION = "interwarp sharded map", 1


class ShardedMap:
    """A `HashMap` of integer keys, of which each rank holds those that hash to it.

    It starts with all ranks' entries, which may be none, and keeps their types and their device.
    Every method is a call of all ranks.
    """

    def __init__(self, keys: Tensor, values: Tensor, *, group: Any = None) -> None:
        self._ranks = Ranks(group)
        self._ranks.check("ShardedMap", keys=keys, values=values)
        with self._ranks.together():
            if keys.is_floating_point():
                raise TypeError(f"keys: they are {keys.dtype}, but must be integers")
            self._own = HashMap(keys[:0], values[:0])
        self.insert(keys, values)

    def size(self) -> int:
        """The number of keys on all ranks."""
        with self._ranks.together():
            own = len(self._own)
        return int(sum(self._ranks.gather(own)))

    def _send(self, call: str, keys: Tensor, values: Tensor | None = None) -> list[Tensor]:
        """Sends one row of each key to its owner."""
        columns = {"keys": keys} if values is None else {"keys": keys, "values": values}
        self._ranks.check(call, **columns)
        with self._ranks.together():
            if values is not None and len(values) != len(keys):
                raise ValueError(f"values: there are {len(values)}, for {len(keys)} keys")
            distinct, first_rows = unique(keys, return_index=True, sorted=False)
            route = self._ranks.by_keys(distinct)
            sent = take(list(columns.values()), first_rows[route.rows])
        return self._ranks.send(sent, route.sizes).columns

    def insert(self, keys: Tensor, values: Tensor) -> None:
        """Adds the keys that are new. Among equal keys any one wins.

        If it fails, some ranks may have added theirs.
        """
        arrived = self._send("insert", keys, values)
        with self._ranks.together():
            self._own.insert(*arrived)

    def remove(self, keys: Tensor) -> None:
        """Removes the keys that are there."""
        (arrived,) = self._send("remove", keys)
        with self._ranks.together():
            self._own.remove(arrived)

    def get(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The value of each of this rank's keys, or else zero, and whether the key is there."""
        ranks = self._ranks
        ranks.check("get", keys=keys)
        with ranks.together():
            distinct, ids = unique(keys, return_inverse=True, sorted=False)
            route = ranks.by_keys(distinct)
            sent = take([distinct], route.rows)
        asked = ranks.send(sent, route.sizes)
        with ranks.together():
            answers = self._own.get(asked.columns[0])
        returned = ranks.send(answers, asked.sizes).columns
        with ranks.together():
            places = torch.empty_like(route.rows)
            places[route.rows] = torch.arange(len(places), device=places.device)
            values, found = take(returned, places[ids])
        return values, found

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes it to a folder that all ranks share, and that has no map yet."""
        ranks, folder = self._ranks, Path(folder)
        with ranks.together():
            if (folder / "map.json").exists():
                raise FileExistsError(f"{folder} has a map already")
            folder.mkdir(parents=True, exist_ok=True)
            keys, values = self._own.entries()
            for name, column in (("keys", keys), ("values", values)):
                data = bytearray(column.numel() * column.element_size())
                if data:
                    torch.frombuffer(data, dtype=torch.uint8).copy_(as_bytes(column))
                (folder / f"{name}-{ranks.rank}.bin").write_bytes(data)
        sizes = ranks.gather(len(keys))
        # This comes last, so a folder that has it has all the rest.
        with ranks.together():
            if ranks.rank == 0:
                types = {"keys": _name(keys.dtype), "values": _name(values.dtype)}
                description = {"format": _FORMAT, "version": _VERSION, **types, "sizes": sizes}
                (folder / "map.json").write_text(json.dumps(description) + "\n")

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, device: Any = "cuda", group: Any = None
    ) -> "ShardedMap":
        """Reads what any number of ranks have saved, for tensors on PyTorch's `device`."""
        ranks, folder = Ranks(group), Path(folder)
        with ranks.together():
            types, sizes = _describe(folder)
            empty = [torch.empty(0, dtype=dtype, device=device) for dtype in types.values()]
        loaded = cls(empty[0], empty[1], group=group)
        for first in range(0, len(sizes), ranks.count):
            with ranks.together():
                shard, columns = first + ranks.rank, empty
                if shard < len(sizes):
                    columns = [
                        _read(folder / f"{name}-{shard}.bin", dtype, sizes[shard]).to(device)
                        for name, dtype in types.items()
                    ]
            loaded.insert(*columns)
        return loaded


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _describe(folder: Path) -> tuple[dict[str, torch.dtype], list[int]]:
    """The types of a saved map's keys and values, and the size of each of its shards."""
    known = {_name(it): it for it in vars(torch).values() if isinstance(it, torch.dtype)}
    try:
        description = json.loads((folder / "map.json").read_bytes())
        if (description["format"], description["version"]) != (_FORMAT, _VERSION):
            raise ValueError(f"it is not version {_VERSION} of an {_FORMAT}")
        types = {name: known[description[name]] for name in ("keys", "values")}
        return types, [int(size) for size in description["sizes"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{folder / 'map.json'} cannot be read: {error}") from None


def _read(path: Path, dtype: torch.dtype, size: int) -> Tensor:
    data = bytearray(path.read_bytes())
    if len(data) != size * dtype.itemsize:
        raise ValueError(f"{path} has {len(data)} bytes, but must have {size * dtype.itemsize}")
    return torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
