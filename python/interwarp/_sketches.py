"""The Bloom filter and HyperLogLog."""

from typing import Any, TypeVar

from . import _native, _stored
from ._columns import Keys, naming, read
from ._device import choose

_Self = TypeVar("_Self", bound="_Sketch")


class _Sketch:
    _native_class: Any
    _device: _native.Device
    _sketch: Any

    @classmethod
    def from_bytes(cls: type[_Self], data: bytes, *, device: object = None) -> _Self:
        """Reads what `to_bytes` writes, and raises ValueError if that is damaged."""
        sketch = cls.__new__(cls)
        sketch._load(choose(device), data)
        return sketch

    def _load(self, device: _native.Device, data: bytes) -> None:
        with naming("data"):
            self._device, self._sketch = device, self._native_class.from_bytes(device, data)

    def to_bytes(self) -> bytes:
        """Its stored form, which every later release reads."""
        return bytes(self._sketch.to_bytes())

    def merge(self: _Self, other: _Self) -> None:
        """Adds all keys of `other`, which has the same size."""
        with naming("other"):
            self._sketch.merge(getattr(other, "_sketch", other))

    def __getstate__(self) -> dict[str, Any]:
        return _stored.store(self._device, bytes=self.to_bytes())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._load(_stored.device_for(state), state["bytes"])


class BloomFilter(_Sketch):
    """Parquet's Bloom filter. With `capacity` keys in it, it finds this share of the absent ones.

    Its keys are one column. Look a key up with the type that it went in with.

    >>> seen = BloomFilter(1000)
    >>> seen.insert(numpy.array([7]))
    >>> seen.contains(numpy.array([7, 8]))
    array([ True, False])
    """

    _native_class = _native.BloomFilter

    def __init__(
        self, capacity: int, false_positive_rate: float = 0.01, *, device: object = None
    ) -> None:
        if not 0 <= capacity < 2**63:
            raise ValueError(f"capacity is {capacity}, but must be from 0 to below 2**63")
        self._device = choose(device)
        self._sketch = _native.BloomFilter(self._device, capacity, false_positive_rate)

    def insert(self, keys: Any) -> None:
        """Adds the keys that are not null."""
        column, _ = read(self._device, "keys", keys)
        with naming("keys"):
            self._sketch.insert(column)

    def contains(self, keys: Any) -> Any:
        """For each key, whether it may have been added. It is true for each key that was."""
        column, kind = read(self._device, "keys", keys)
        with naming("keys"):
            return kind.make(self._sketch.contains(column), column.shape)


class HyperLogLog(_Sketch):
    """Counts distinct keys, with a standard error of 1.04 / sqrt(2**precision).

    >>> visitors = HyperLogLog()
    >>> visitors.insert(numpy.array([7, 8, 7]))
    >>> round(visitors.estimate())
    2
    """

    _native_class = _native.HyperLogLog

    def __init__(self, precision: int = 13, *, device: object = None) -> None:
        if not 4 <= precision <= 18:
            raise ValueError(f"precision is {precision}, but must be from 4 to 18")
        self._device = choose(device)
        self._sketch = _native.HyperLogLog(self._device, precision)

    def insert(self, keys: Any) -> None:
        """Adds the keys."""
        columns = Keys(self._device, "keys", keys).columns
        with naming("keys"):
            self._sketch.insert(columns)

    def estimate(self) -> float:
        """About how many distinct keys it has seen."""
        return float(self._sketch.estimate())


# Pickles name the classes as their users do, so that the modules can change.
BloomFilter.__module__ = HyperLogLog.__module__ = "interwarp"
