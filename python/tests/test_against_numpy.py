"""Arrays of any type, shape and strides, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import interwarp

TYPES = st.sampled_from("? u1 i1 i2 u4 i4 u8 i8 f2 f4 f8".split()).map(np.dtype)
NUMBERS = TYPES.filter(lambda dtype: dtype != np.float16)


@st.composite
def strided(draw, dtype=TYPES, min_dims=0, min_side=0):
    """An array of a few distinct values, which may be a view with any strides."""
    dtype = draw(dtype)
    pool = draw(st.lists(arrays.from_dtype(dtype), min_size=1, max_size=5))
    if dtype.kind == "f":
        pool += [dtype.type("nan"), dtype.type(0), -dtype.type(0)]
    shape = draw(arrays.array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=6))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    array = np.asarray(rng.choice(np.array(pool, dtype), shape))
    steps = [slice(None, None, draw(st.sampled_from([1, 1, -1, 2]))) for _ in shape]
    array = array[(*steps, ...)]
    return array.T if draw(st.booleans()) else array


def assert_same(found, expected):
    found, expected = (it if isinstance(it, tuple) else (it,) for it in (found, expected))
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@given(strided(), st.booleans(), st.booleans(), st.booleans())
def test_unique(array, index, inverse, counts):
    assert_same(
        interwarp.unique(array, index, inverse, counts), np.unique(array, index, inverse, counts)
    )


@given(strided(min_dims=2, min_side=1), st.integers(-2, 1))
def test_unique_along_an_axis(array, axis):
    found, ids, counts = interwarp.unique(array, False, True, True, axis)
    assert_array_equal(np.take(found, ids, axis), array)
    if not np.isnan(array).any():
        assert_same((found, ids, counts), np.unique(array, False, True, True, axis))
    assert found.shape == np.unique(array, axis=axis).shape


def test_unique_can_tell_nans_apart_and_keep_the_order():
    array = np.array([np.nan, 2.0, np.nan, 1.0, 2.0])
    assert_same(
        interwarp.unique(array, True, True, True, equal_nan=False),
        np.unique(array, True, True, True, equal_nan=False),
    )
    assert_same(interwarp.unique(array, sorted=False), np.array([np.nan, 2.0, 1.0]))


@given(strided(), st.integers(0, 9), st.booleans())
def test_isin(array, count, invert):
    others = array.reshape(-1)[:count]
    assert_array_equal(
        interwarp.isin(array, others, invert=invert), np.isin(array, others, invert=invert)
    )


@given(strided(NUMBERS))
def test_sort(array):
    assert_same(interwarp.sort(array), np.sort(array, axis=None))
    assert_same(interwarp.sort(array, descending=True), np.sort(array, axis=None)[::-1])
    assert_same(array.reshape(-1)[interwarp.argsort(array)], np.sort(array, axis=None))


@given(strided(st.sampled_from([np.dtype("i8"), np.dtype("u4"), np.dtype("i1")])), NUMBERS)
def test_group_by(keys, dtype):
    values = (np.arange(keys.size) * 7 % 11).reshape(keys.shape).astype(dtype)
    names = ["count", "sum", "min", "max", "mean"]
    distinct, results = interwarp.group_by(keys, values, names)
    assert_same(np.sort(distinct), np.unique(keys))
    for key, *found in zip(distinct, *results, strict=True):
        own = values[keys == key].astype(float)
        assert_allclose(found, [own.size, own.sum(), own.min(), own.max(), own.mean()])
    assert results[0].dtype == np.int64


@given(
    st.lists(st.integers(0, 5), max_size=9),
    st.lists(st.integers(0, 5), max_size=9),
    st.sampled_from(["inner", "left", "right", "full"]),
)
def test_join(left, right, how):
    left, right = np.array(left, "i8"), np.array(right, "i8")
    expected = list(zip(*np.nonzero(left[:, None] == right), strict=True))
    if how in ("left", "full"):
        expected += [(row, len(right)) for row in np.flatnonzero(~np.isin(left, right))]
    if how in ("right", "full"):
        expected += [(len(left), row) for row in np.flatnonzero(~np.isin(right, left))]
    found = interwarp.join(left, right, how)
    assert [rows.dtype for rows in found] == [np.int64] * 2
    assert sorted(zip(*found, strict=True)) == sorted(expected)
    for kind, is_kept in [("semi", np.isin(left, right)), ("anti", ~np.isin(left, right))]:
        rows, none = interwarp.join(left, right, kind)
        assert (sorted(rows), none) == (list(np.flatnonzero(is_kept)), None)
