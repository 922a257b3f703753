"""Chooses the device of a call, and looks after its memory."""

import os
import re
from collections.abc import Iterable
from typing import Any

from . import _native

# DLPack's codes for a GPU's own memory, and for managed memory.
_ON_GPU = (2, 13)

_opened: dict[int | None, _native.Device] = {}


def is_arrow(column: Any) -> bool:
    return hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__")


def is_quick_tensor(column: object) -> bool:
    """Whether it has PyTorch's own class of tensors, in a release with DLPack's exchange API."""
    kind = type(column)
    is_torch = kind.__name__ == "Tensor" and kind.__module__ == "torch"
    return is_torch and hasattr(kind, "__dlpack_c_exchange_api__")


def gpu_of(column: Any) -> int | None:
    """The number of the GPU that has a column, if one does."""
    if is_quick_tensor(column):
        return column.get_device() if column.is_cuda else None
    if not hasattr(column, "__dlpack_device__") or is_arrow(column):
        return None
    kind, ordinal = column.__dlpack_device__()
    return int(ordinal) if kind in _ON_GPU else None


def name_of(ordinal: int | None) -> str:
    return "simulator" if ordinal is None else f"cuda:{ordinal}"


def choose(device: object, columns: Iterable[Any] = ()) -> _native.Device:
    """The device that is named, or else that of the first column on a GPU, or else the default."""
    ordinal = None
    if device is None:
        for column in columns:
            if (ordinal := gpu_of(column)) is not None:
                break
    if ordinal is None:
        source = "device" if device is not None else "INTERWARP_DEVICE"
        name = str(device) if device is not None else os.environ.get(source) or "cuda"
        match = re.fullmatch(r"simulator|cuda(?::(\d{1,9}))?", name)
        if match is None:
            raise ValueError(f'{source} is {name!r}, but must be "cuda", "cuda:N" or "simulator"')
        ordinal = None if name == "simulator" else int(match[1] or 0)
    return _opened.get(ordinal) or _opened.setdefault(ordinal, _native.Device(ordinal))


def empty_cache() -> None:
    """Gives the memory that interwarp keeps for later calls back to the GPUs."""
    for device in list(_opened.values()):
        device.empty_cache()


def set_memory_limit(limit: int | None, *, device: object = None) -> None:
    """Caps the bytes that interwarp holds on a GPU, or lifts the cap for None.

    A call that needs more raises MemoryError. Results and containers count.
    """
    if limit is not None and limit < 0:
        raise ValueError(f"limit is {limit}, but must not be negative")
    choose(device).set_memory_limit(limit)


def held_bytes(*, device: object = None) -> int:
    """The bytes that interwarp holds on a GPU, which other libraries cannot have."""
    return choose(device).held_bytes()
