"""What a container becomes in a pickle. docs/python.md describes the format."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._columns import Kind
from ._device import choose

VERSION = 1


def store(device: _native.Device, **contents: Any) -> dict[str, Any]:
    return {"version": VERSION, "simulator": device.ordinal is None, **contents}


def device_for(state: dict[str, Any]) -> _native.Device:
    """The default device, unless the container was on the simulator."""
    if state.get("version") != VERSION:
        raise ValueError(f"the pickle has version {state.get('version')}, and this is {VERSION}")
    return choose("simulator" if state["simulator"] else None)


def store_columns(columns: Sequence[_native.Column], kinds: Sequence[Kind]) -> list[Any]:
    return [
        {
            "arrow": column.to_bytes(),
            "bfloat16": column.type_name == "bf16",
            "package": kind.package,
            "is_arrow": kind.is_arrow,
            "on_gpu": kind.gpu is not None,
        }
        for column, kind in zip(columns, kinds, strict=True)
    ]


def load_columns(
    device: _native.Device, stored: list[Any]
) -> tuple[list[_native.Column], list[Kind]]:
    return (
        [_native.Column.from_bytes(device, it["arrow"], it["bfloat16"]) for it in stored],
        [
            Kind(it["package"], it["is_arrow"], device.ordinal if it["on_gpu"] else None)
            for it in stored
        ],
    )
