"""Distinct keys, membership and joins."""

import itertools
from typing import Any, Literal

from . import _native
from ._columns import Keys, make_keys, naming, read, split
from ._device import choose

_FLOATS = ("f16", "bf16", "f32", "f64")

How = Literal["inner", "left", "right", "full", "semi", "anti"]
KINDS_OF_JOIN = ("inner", "left", "right", "full", "semi", "anti")


def _has_floats(keys: Keys) -> bool:
    """Whether they are one array of floats, for which NumPy's rules on NaN hold."""
    return not (keys.is_tuple or keys.kinds[0].is_arrow) and keys.columns[0].type_name in _FLOATS


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    device: object = None,
) -> Any:
    """The distinct keys of `ar`, as `numpy.unique` gives them.

    On request it also returns the first index of each, the indices that rebuild `ar` from them, and
    their counts. With `sorted=False` they come in the order in which they first appear. A null is a
    key, and sorts last. With an `axis`, the keys are the slices of an array along that axis.

    >>> unique(numpy.array([7, 3, 7]), return_counts=True)
    (array([3, 7]), array([1, 2]))
    """
    chosen = choose(device, split(ar))
    keys = Keys(chosen, "ar", ar)
    kind, shape, columns = keys.kinds[0], keys.shape, keys.columns
    if axis is not None and not -len(shape) <= axis < len(shape):
        raise ValueError(f"axis is {axis}, but ar has {len(shape)} dimension(s)")
    by_slices = axis is not None and len(shape) > 1
    if axis is not None and by_slices:
        if keys.is_tuple:
            raise ValueError("axis: it needs one array, and ar is a tuple")
        axis %= len(shape)
        columns, shape = _columns_across(chosen, ar, axis, _has_floats(keys)), [shape[axis]]
    elif not equal_nan and _has_floats(keys):
        columns = [*columns, _numbered_nans(chosen, ar != ar)]

    wanted = (return_index or by_slices, return_inverse, return_counts)
    with naming("ar"):
        distinct, (first_rows, ids, counts) = _native.unique(chosen, columns, sorted, wanted)
    if axis is not None and by_slices and first_rows is not None:
        results = [ar[(slice(None),) * axis + (kind.make(first_rows),)]]
    else:
        results = [make_keys(distinct, keys.kinds, keys.is_tuple)]
    others = [(return_index, first_rows, None), (return_inverse, ids, shape)]
    for is_wanted, column, own_shape in [*others, (return_counts, counts, None)]:
        if is_wanted and column is not None:
            results.append(kind.make(column, own_shape))
    return tuple(results) if len(results) > 1 else results[0]


def _numbered_nans(device: _native.Device, is_nan: Any) -> _native.Column:
    """One more column for a key, which tells apart the rows that have a NaN."""
    is_nan = is_nan.reshape(-1)
    return read(device, "ar", is_nan.cumsum(0) * is_nan)[0]


def _columns_across(
    device: _native.Device, array: Any, axis: int, has_floats: bool
) -> list[_native.Column]:
    """Key columns with a row for each slice along `axis`, which sort as the slices do."""
    places = [[slice(None)] if at == axis else range(n) for at, n in enumerate(array.shape)]
    columns: list[_native.Column] = []
    has_nan = None
    for place in itertools.product(*places):
        if len(columns) == 15:
            # A key has at most sixteen columns, so the ranks by these stand in for them.
            ranks = _native.unique(device, columns, True, (False, True, False))[1][1]
            columns = [ranks] if ranks is not None else []
        part = array[place]
        columns.append(read(device, "ar", part)[0])
        if has_floats:
            has_nan = part != part if has_nan is None else has_nan | (part != part)
    if not columns:
        raise ValueError("ar: its slices along the axis are empty")
    # NumPy takes no two slices for equal that have a NaN.
    return columns if has_nan is None else [*columns, _numbered_nans(device, has_nan)]


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
    device: object = None,
) -> Any:
    """For each of `element`, whether `test_elements` has it, as `numpy.isin` says.

    Both must have the same types. `assume_unique` and `kind` change nothing. In an array a NaN is
    never found, as in NumPy. In an Arrow column a NaN or a null is, as in pyarrow.

    >>> isin(numpy.array([4, 5]), numpy.array([9, 4]))
    array([ True, False])
    """
    chosen = choose(device, (*split(element), *split(test_elements)))
    keys, others = Keys(chosen, "element", element), Keys(chosen, "test_elements", test_elements)
    with naming("element and test_elements"):
        found = keys.for_each_row(_native.is_in(chosen, keys.columns, others.columns, invert))
    if _has_floats(keys) and keys.kinds[0].package is not None:
        return found | (element != element) if invert else found & (element == element)
    return found


def join(
    left: Any,
    right: Any,
    how: How = "inner",
    *,
    matching_nulls: bool = False,
    device: object = None,
) -> tuple[Any, Any]:
    """The rows of `left` and of `right` that have equal keys, as two int64 arrays in no set order.

    Where an outer join has no row of a side, an Arrow column has a null. An array has `len` of
    that side there, which is one past its last row. A semi or an anti join has no right rows.
    A key with a null matches nothing, unless `matching_nulls`.

    >>> join(numpy.array([7, 8]), numpy.array([8]), how="anti")
    (array([0]), None)
    """
    if how not in KINDS_OF_JOIN:
        raise ValueError(f"how is {how!r}, but must be one of {', '.join(KINDS_OF_JOIN)}")
    chosen = choose(device, (*split(left), *split(right)))
    sides = [Keys(chosen, "left", left), Keys(chosen, "right", right)]
    kinds = [side.kinds[0] for side in sides]
    with naming("left and right"):
        first, second = _native.join(
            chosen,
            [side.columns for side in sides],
            how,
            matching_nulls,
            [kind.is_arrow for kind in kinds],
        )
    return kinds[0].make(first), None if second is None else kinds[1].make(second)
