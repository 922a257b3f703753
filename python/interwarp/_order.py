"""Sorting, and fetching rows by their numbers."""

from typing import Any

from . import _native
from ._columns import Keys, make_keys, naming, read, split
from ._device import choose


def _sort(keys: Any, descending: bool, gives_rows: bool, device: object) -> Any:
    chosen = choose(device, split(keys))
    given = Keys(chosen, "keys", keys)
    with naming("keys"):
        if not given.is_tuple:
            found = _native.sort(chosen, given.columns[0], descending, gives_rows)
            if found is not None:
                return given.kinds[0].make(found)
        rows = _native.argsort_columns(chosen, given.columns, descending)
        if gives_rows:
            return given.kinds[0].make(rows)
        columns = [_native.take(chosen, column, rows) for column in given.columns]
        return make_keys(columns, given.kinds, given.is_tuple)


def sort(keys: Any, *, descending: bool = False, device: object = None) -> Any:
    """All elements of a column in order. A tuple of columns is sorted by the first, and so on.

    Strings sort by their bytes. NaN is greater than all numbers, and a null is greater still.

    >>> sort(numpy.array([7, 3]))
    array([3, 7])
    """
    return _sort(keys, descending, False, device)


def argsort(keys: Any, *, descending: bool = False, device: object = None) -> Any:
    """The flat indices of what `sort` gives. Equal elements keep their order.

    >>> argsort(numpy.array([7, 3]))
    array([1, 0])
    """
    return _sort(keys, descending, True, device)


def take(column: Any, rows: Any, *, device: object = None) -> Any:
    """The elements of a column at these flat indices, such as those from `join` or `argsort`.

    An index that is null or -1 gives a null, which only an Arrow column can hold. The index of a
    pandas Series is ignored.

    >>> take(pyarrow.array(["pear", "fig"]), pyarrow.array([1, None])).to_pylist()
    ['fig', None]
    """
    chosen = choose(device, (column, rows))
    (values, kind), numbers = read(chosen, "column", column), read(chosen, "rows", rows)[0]
    with naming("rows"):
        return kind._replace(labels=None).make(_native.take(chosen, values, numbers), numbers.shape)
