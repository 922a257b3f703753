"""Columns with strings and nulls, against pyarrow."""

import datetime
import decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import interwarp

VALUES = [
    (pa.string(), ["", "a", "a\0", "é" * 40]),
    (pa.large_binary(), [b"", b"\0", b"\xff" * 9]),
    (pa.int16(), [-1, 0, 7]),
    (pa.bool_(), [True, False]),
    (pa.date32(), [datetime.date(2024, 2, 29), datetime.date(1969, 1, 1)]),
    (pa.timestamp("ms", "UTC"), [0, 1]),
    (pa.decimal128(9, 2), [decimal.Decimal("-1.25"), decimal.Decimal(3)]),
]


@st.composite
def column_pairs(draw):
    """Two columns of one type, each a slice or in chunks."""
    data_type, pool = draw(st.sampled_from(VALUES))
    chunks = st.lists(st.lists(st.sampled_from([*pool, None]), max_size=6), max_size=3)
    first, second = (pa.chunked_array(draw(chunks), data_type) for _ in range(2))
    return first, second.combine_chunks()[draw(st.integers(0, 3)) :]


@given(column_pairs())
def test_unique_and_isin(columns):
    for column, other in [columns, columns[::-1]]:
        assert interwarp.unique(column, sorted=False) == pc.unique(column)
        assert interwarp.unique(column) == pc.unique(column).sort()
        assert interwarp.isin(column, other).to_pylist() == pc.is_in(column, other).to_pylist()


@given(column_pairs(), st.sampled_from(["inner", "left", "right", "full"]))
def test_join(columns, how):
    left, right = (
        pa.table({"key": keys, name: pa.array(range(len(keys)), pa.int64())})
        for keys, name in zip(columns, "lr", strict=True)
    )
    expected = left.join(right, "key", join_type=how if how == "inner" else f"{how} outer")
    found = pa.table(interwarp.join(*columns, how), ["l", "r"])
    order = [("l", "ascending"), ("r", "ascending")]
    assert found.sort_by(order) == expected.select(["l", "r"]).sort_by(order)


def test_nulls_match_only_on_request():
    keys = pa.array([None, 7])
    assert [len(interwarp.join(keys, keys, matching_nulls=it)[0]) for it in (False, True)] == [1, 2]


@given(column_pairs())
def test_group_by(columns):
    keys = columns[0]
    parities = pa.array([row % 2 for row in range(len(keys))], pa.int8())
    values = pa.array([row if row % 3 else None for row in range(len(keys))], pa.int64())
    names = ["count", "sum", "min", "mean"]
    table = pa.table([keys, parities, values], ["a", "b", "v"])
    expected = table.group_by(["a", "b"]).aggregate([("v", name) for name in names])
    distinct, results = interwarp.group_by((keys, parities), values, names)
    found = pa.table([*distinct, *results], ["a", "b", *(f"v_{name}" for name in names)])
    order = [("a", "ascending"), ("b", "ascending")]
    assert found.sort_by(order) == expected.select(found.column_names).sort_by(order)


def test_views_and_dictionaries_keep_their_type():
    words = pa.array(["b", None, "a", "b"])
    for column in [words.cast(pa.string_view()), words.dictionary_encode()]:
        found = interwarp.unique(column)
        assert (found.type, found.to_pylist()) == (column.type, ["a", "b", None])


def test_pandas_gets_series_back():
    pd = pytest.importorskip("pandas")
    keys, sums = interwarp.group_by(
        pd.Series(["b", "a", "b"]), pd.Series([2**60 + 1, None, 2], dtype="Int64")
    )
    assert isinstance(keys, pd.Series) and keys.tolist() == ["b", "a"]
    assert sums[0] == 2**60 + 3 and pd.isna(sums[1])


def test_polars_gets_series_back():
    pl = pytest.importorskip("polars")
    keys, counts = interwarp.unique(pl.Series(["b", None, "b"]), return_counts=True)
    assert isinstance(keys, pl.Series)
    assert (keys.to_list(), counts.to_list()) == (["b", None], [2, 1])


def test_pandas_results_line_up_with_their_rows():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"k": [3, 2, 1]}).sort_values("k")
    assert table[interwarp.isin(table.k, pd.Series([1]))].k.tolist() == [1]
    assert table.assign(id=interwarp.Index().insert(table.k)).id.tolist() == [0, 1, 2]
    distinct = interwarp.unique(table.k)
    distinct.iloc[0] = 5
    assert distinct.to_dict() == {0: 5, 1: 2, 2: 3}


@pytest.mark.parametrize("descending", [False, True])
def test_strings_nulls_and_several_columns_are_sorted(descending):
    names, sizes = pa.array(["b", None, "a", "b", "", "b"]), pa.array([2, 1, None, None, 5, 2])
    order = "descending" if descending else "ascending"
    nulls = "at_start" if descending else "at_end"
    for keys in [(names,), (sizes,), (names, sizes)]:
        table = pa.table(keys, ["x", "y"][: len(keys)])
        rows = pc.sort_indices(table, [(name, order, nulls) for name in table.column_names])
        given = keys if len(keys) > 1 else keys[0]
        assert interwarp.argsort(given, descending=descending).to_pylist() == rows.to_pylist()
        found = interwarp.sort(keys, descending=descending)
        assert [it.to_pylist() for it in found] == [it.take(rows).to_pylist() for it in keys]


def test_take_fetches_a_series_rows_after_a_left_join():
    pd = pytest.importorskip("pandas")
    codes, cities = pd.Series([47, 51], [1, 0]), pd.Series(["Oslo", "Lima"], [1, 0])
    left, right = interwarp.join(pd.Series([33, 47]), codes, "left")
    found = dict(zip(left, interwarp.take(cities, right), strict=True))
    assert found[1] == "Oslo" and pd.isna(found[0])


def test_a_list_of_statistics_is_for_all_columns_and_a_tuple_for_each():
    keys, values = pa.array([7, 7]), (pa.array([1, 2]), pa.array([5, 9]))
    both = interwarp.group_by(keys, values, ["sum", "max"])[1]
    assert [[it[0].as_py() for it in column] for column in both] == [[3, 2], [14, 9]]
    assert [it[0].as_py() for it in interwarp.group_by(keys, values, ("sum", "max"))[1]] == [3, 9]
