"""A sharded map, unique, group-by and joins across the ranks of torch.distributed.

Every rank makes the same calls in the same order, with its own rows, which may be none. Columns are
tensors of one dimension, and keys may be a tuple of them. An error on one rank is raised on all.
"""

from ._map import ShardedMap
from ._operations import group_by, join, unique

__all__ = ["ShardedMap", "group_by", "join", "unique"]
