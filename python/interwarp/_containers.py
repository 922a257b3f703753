"""The map, the set and the index."""

from typing import Any

from . import _native, _stored
from ._columns import Keys, Kind, check_shape, make_keys, naming, read
from ._device import choose


class _Table:
    """What a map and a set share. Its columns are the keys, and then any values."""

    def __init__(self, arrays: list[Any], device: object) -> None:
        self._device = choose(device, arrays)
        self._fill(*self._read(arrays))

    def _read(self, arrays: list[Any]) -> tuple[list[_native.Column], list[Kind]]:
        pairs = [read(self._device, *it) for it in zip(("keys", "values"), arrays, strict=False)]
        check_shape("values", pairs[-1][0], pairs[0][0].shape)
        return [column for column, _ in pairs], [kind for _, kind in pairs]

    def _fill(self, columns: list[_native.Column], kinds: list[Kind]) -> None:
        with naming(" and ".join(("keys", "values")[: len(columns)])):
            self._map = _native.Map(self._device, columns[0], [*columns, None][1])
        self._kinds = kinds
        self._insert(columns, assigns=False)

    def _insert(self, columns: list[_native.Column], assigns: bool) -> int:
        with naming(" and ".join(("keys", "values")[: len(columns)])):
            return self._map.insert(columns[0], [*columns, None][1], assigns)

    def _entries(self) -> list[_native.Column]:
        return [column for column in self._map.entries() if column is not None]

    def __len__(self) -> int:
        return len(self._map)

    def contains(self, keys: Any) -> Any:
        """For each key, whether it is there."""
        column, kind = read(self._device, "keys", keys)
        with naming("keys"):
            return kind.make(self._map.contains(column), column.shape)

    def remove(self, keys: Any) -> int:
        """Removes the keys, and returns how many of them were there."""
        column, _ = read(self._device, "keys", keys)
        with naming("keys"):
            return self._map.remove(column)

    def __getstate__(self) -> dict[str, Any]:
        columns = _stored.store_columns(self._entries(), self._kinds)
        return _stored.store(self._device, columns=columns)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._device = _stored.device_for(state)
        self._fill(*_stored.load_columns(self._device, state["columns"]))


class HashMap(_Table):
    """A hash map from numbers to numbers, which grows as needed.

    It starts with these entries, which may be none, and keeps their types. Keys are compared by
    their bits. For strings, nulls or several columns, number the keys with an `Index`.

    >>> prices = HashMap(numpy.array([7, 8]), numpy.array([1.5, 2.5]))
    >>> prices.get(numpy.array([8, 9]))
    (array([2.5, 0. ]), array([ True, False]))
    """

    def __init__(self, keys: Any, values: Any, *, device: object = None) -> None:
        super().__init__([keys, values], device)

    def insert(self, keys: Any, values: Any) -> int:
        """Adds the keys that are new, and returns their number. Among equal keys any one wins."""
        return self._insert(self._read([keys, values])[0], assigns=False)

    def insert_or_assign(self, keys: Any, values: Any) -> int:
        """Does an `insert` that also replaces the values of the keys that are there."""
        return self._insert(self._read([keys, values])[0], assigns=True)

    def get(self, keys: Any) -> tuple[Any, Any]:
        """The value of each key, or else zero, and whether the key is there."""
        column, kind = read(self._device, "keys", keys)
        with naming("keys"):
            values, found = self._map.get(column)
        # An array cannot say that its numbers are dates or decimals.
        own = (
            kind
            if kind.is_arrow or not self._kinds[1].is_arrow
            else self._kinds[1]._replace(labels=None)
        )
        return own.make(values, column.shape), kind.make(found, column.shape)

    def entries(self) -> tuple[Any, Any]:
        """All keys in no set order, and their values."""
        keys, values = make_keys(self._entries(), self._kinds, True)
        return keys, values


class HashSet(_Table):
    """A hash set of numbers, on the terms of a `HashMap`.

    >>> HashSet(numpy.array([7, 8, 7])).contains(numpy.array([8, 9]))
    array([ True, False])
    """

    def __init__(self, keys: Any, *, device: object = None) -> None:
        super().__init__([keys], device)

    def insert(self, keys: Any) -> int:
        """Adds the keys, and returns how many were new."""
        return self._insert(self._read([keys])[0], assigns=False)

    def keys(self) -> Any:
        """All keys, in no set order."""
        return make_keys(self._entries(), self._kinds, False)


class Index:
    """Gives keys of any type the ids 0, 1, 2 and so on, in the order in which they first appear.

    It takes the types of its first insert.

    >>> index = Index()
    >>> index.insert(pyarrow.array(["pear", "fig", "pear"])).to_pylist()
    [0, 1, 0]
    """

    def __init__(self, *, device: object = None) -> None:
        self._device = choose(device)
        self._index = _native.Index(self._device)
        self._kinds: list[Kind] = []
        self._is_tuple = False

    def __len__(self) -> int:
        return len(self._index)

    def insert(self, keys: Any) -> Any:
        """Adds the keys that are new, and returns the id of each row."""
        given = Keys(self._device, "keys", keys)
        if not self._kinds:
            self._kinds, self._is_tuple = given.kinds, given.is_tuple
        with naming("keys"):
            return given.for_each_row(self._index.insert(given.columns))

    def get(self, keys: Any) -> tuple[Any, Any]:
        """The id of each row, and whether its key is there. If it is not, the id means nothing."""
        given = Keys(self._device, "keys", keys)
        with naming("keys"):
            ids, found = self._index.get(given.columns)
        return given.for_each_row(ids), given.for_each_row(found)

    def keys(self) -> Any:
        """All keys, in the order of their ids."""
        return self._keys(None)

    def keys_of(self, ids: Any) -> Any:
        """The key of each of these ids."""
        return self._keys(read(self._device, "ids", ids)[0])

    def _keys(self, ids: _native.Column | None) -> Any:
        if not self._kinds:
            raise ValueError("the index has no type of key before its first insert")
        with naming("ids"):
            columns = self._index.keys_of(ids)
        return make_keys(columns, self._kinds, self._is_tuple)

    def __getstate__(self) -> dict[str, Any]:
        columns = _stored.store_columns(self._index.keys_of(None), self._kinds)
        return _stored.store(self._device, columns=columns, is_tuple=self._is_tuple)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._device, self._is_tuple = _stored.device_for(state), state["is_tuple"]
        self._index = _native.Index(self._device)
        columns, self._kinds = _stored.load_columns(self._device, state["columns"])
        if columns:
            self._index.insert(columns)


# Pickles name the classes as their users do, so that the modules can change.
HashMap.__module__ = HashSet.__module__ = Index.__module__ = "interwarp"
