"""Hash maps, unique, group-by, joins and sketches on NVIDIA GPUs.

A *column* is any array with DLPack, such as PyTorch's, CuPy's, JAX's or NumPy's, or any Arrow
column, such as pyarrow's, pandas' or Polars'. *Keys* are one column, or a tuple of up to sixteen.
A result is the same kind of array as its input, on the same device.

Each call runs on the GPU that has its input, or else on GPU 0. `device` names another, as
"cuda:1", or is "simulator". The variable INTERWARP_DEVICE sets that default.
"""

from ._columns import Array
from ._containers import HashMap, HashSet, Index
from ._device import empty_cache, held_bytes, set_memory_limit
from ._group import group_by
from ._keys import isin, join, unique
from ._order import argsort, sort, take
from ._sketches import BloomFilter, HyperLogLog

__all__ = [
    "Array",
    "BloomFilter",
    "HashMap",
    "HashSet",
    "HyperLogLog",
    "Index",
    "argsort",
    "empty_cache",
    "group_by",
    "held_bytes",
    "isin",
    "join",
    "set_memory_limit",
    "sort",
    "take",
    "unique",
]
