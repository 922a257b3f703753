"""Maps, sets, indices and sketches, and their pickles."""

import decimal
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import interwarp

TYPES = st.sampled_from(["i1", "u2", "f4", "i8"])
CALLS = st.sampled_from(["insert", "insert_or_assign", "remove"])


@given(TYPES, TYPES, st.lists(st.tuples(CALLS, st.lists(st.integers(0, 9))), max_size=4))
def test_a_map_and_a_set_follow_a_dict(key_type, value_type, calls):
    table = interwarp.HashMap(np.empty(0, key_type), np.empty(0, value_type))
    members, model = interwarp.HashSet(np.empty(0, key_type)), {}
    for turn, (call, keys) in enumerate(calls, 1):
        array, before = np.array(keys, key_type), len(model)
        if call == "remove":
            model = {key: value for key, value in model.items() if key not in keys}
            assert table.remove(array) == members.remove(array) == before - len(model)
            continue
        new = dict.fromkeys(keys, turn)
        model = new | model if call == "insert" else model | new
        added = getattr(table, call)(array, np.full(len(keys), turn, value_type))
        assert added == members.insert(array) == len(model) - before
    table, members = pickle.loads(pickle.dumps((table, members)))
    everything = np.arange(10, dtype=key_type)
    values, found = table.get(everything)
    assert values.dtype == value_type and values.tolist() == [model.get(it, 0) for it in range(10)]
    assert (
        found.tolist() == members.contains(everything).tolist() == [k in model for k in range(10)]
    )
    assert dict(zip(*table.entries(), strict=True)) == model
    assert sorted(members.keys()) == sorted(model) and len(table) == len(members) == len(model)


def test_an_index_keeps_its_ids_through_a_pickle():
    index = pickle.loads(pickle.dumps(interwarp.Index()))
    names, years = pa.array(["b", None, "b", "a"]), np.array([1, 2, 1, 1], "u2")
    assert index.insert((names, years)).to_pylist() == [0, 1, 0, 2]
    index = pickle.loads(pickle.dumps(index))
    assert index.insert((pa.array(["c", "a"]), years[2:])).to_pylist() == [3, 2]
    ids, found = index.get((pa.array([None, "z"]), years[1:3]))
    assert (ids[0].as_py(), found.to_pylist(), len(index)) == (1, [True, False], 4)
    names, years = index.keys_of(np.array([3, 1]))
    assert (names.to_pylist(), years.tolist(), years.dtype) == (["c", None], [1, 2], "u2")


def test_sketches_merge_and_pickle():
    filters = [interwarp.BloomFilter(100), interwarp.BloomFilter(100)]
    sketches = [interwarp.HyperLogLog(), interwarp.HyperLogLog()]
    for pair in (filters, sketches):
        pair[0].insert(pa.array(["a", "b"]))
        pair[1].insert(pa.array(["b", "c"]))
        pair[0].merge(pickle.loads(pickle.dumps(pair[1])))
        pair[0].merge(pair[0])
        with pytest.raises(ValueError, match="^data: "):
            type(pair[0]).from_bytes(pair[0].to_bytes()[:-1])
    assert filters[0].contains(pa.array(["a", "c", "d"])).to_pylist() == [True, True, False]
    assert round(sketches[0].estimate()) == 3
    with pytest.raises(TypeError, match="^other: "):
        filters[0].merge(sketches[0])


def test_the_pickles_of_version_1_still_load():
    stored = (Path(__file__).parent / "version-1.pickle").read_bytes()
    table, members, index, seen, visitors = pickle.loads(stored)
    assert table.get(np.array([7, 9]))[0].tolist() == [1.5, 0]
    assert members.keys().tolist() == [7]
    assert index.keys().to_pylist() == ["pear", None]
    assert seen.contains(np.array([7])).all() and round(visitors.estimate()) == 1


def test_threads_share_an_index():
    index = interwarp.Index()
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(index.insert, [np.arange(n, n + 40) for n in range(0, 80, 10)]))
    assert len(index) == 110
    assert [index.keys_of(ids)[0] for ids in batches] == list(range(0, 80, 10))


def test_bools_and_decimals_stay_what_they_are():
    flags = pickle.loads(pickle.dumps(interwarp.HashMap(np.array([True]), np.array([True]))))
    assert flags.get(pa.array([False, True]))[0].to_pylist() == [False, True]
    prices = pa.array([decimal.Decimal("1.50")], pa.decimal64(9, 2))
    assert interwarp.HashMap(np.array([1]), prices).get(np.array([1]))[0] == prices
