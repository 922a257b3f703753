"""Answers the TPC-H queries 1, 3 and 18. interwarp groups and joins, and pyarrow does the rest.

tpchgen-cli parquet --scale-factor 1 --output-dir data
python tpch.py data
"""

import argparse
import datetime
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import interwarp


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals as exact hundredths, and strings in the layout that pyarrow can filter."""
    if pa.types.is_decimal(column.type):
        return pc.multiply(column, pa.scalar(100, pa.decimal128(3))).cast(pa.int64())
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def read(folder: Path, table: str, *columns: str) -> pa.Table:
    found = pq.read_table(folder / f"{table}.parquet", columns=list(columns))
    return pa.table([plain(column) for column in found.columns], found.column_names)


def join(left: pa.Table, right: pa.Table, left_key: str, right_key: str) -> pa.Table:
    rows = interwarp.join(left[left_key], right[right_key])
    columns = [*left.take(rows[0]).columns, *right.take(rows[1]).columns]
    return pa.table(columns, left.column_names + right.column_names)


def group(table: pa.Table, keys: Sequence[str], **wanted: tuple[pa.Array, str]) -> pa.Table:
    values, statistics = zip(*wanted.values(), strict=True)
    distinct, results = interwarp.group_by(tuple(table[key] for key in keys), values, statistics)
    return pa.table([*distinct, *results], [*keys, *wanted])


def discounted(items: pa.Table) -> pa.Array:
    """Each item's price after its discount, in units of 10^-4."""
    return pc.multiply(items["l_extendedprice"], pc.subtract(100, items["l_discount"]))


def query_1(folder: Path) -> pa.Table:
    """Pricing summary. The charge is in units of 10^-6."""
    keys = ["l_returnflag", "l_linestatus"]
    numbers = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]
    items = read(folder, "lineitem", *keys, *numbers, "l_shipdate")
    items = items.filter(pc.field("l_shipdate") <= datetime.date(1998, 9, 2))
    quantity, price, discount, tax = (items[name] for name in numbers)
    return group(
        items,
        keys,
        sum_qty=(quantity, "sum"),
        sum_base_price=(price, "sum"),
        sum_disc_price=(discounted(items), "sum"),
        sum_charge=(pc.multiply(discounted(items), pc.add(100, tax)), "sum"),
        avg_qty=(quantity, "mean"),
        avg_price=(price, "mean"),
        avg_disc=(discount, "mean"),
        count_order=(quantity, "count"),
    ).sort_by([(key, "ascending") for key in keys])


def query_3(folder: Path) -> pa.Table:
    """The ten unshipped orders with the most revenue."""
    day = datetime.date(1995, 3, 15)
    customers = read(folder, "customer", "c_custkey", "c_mktsegment")
    customers = customers.filter(pc.field("c_mktsegment") == "BUILDING")
    orders = read(folder, "orders", "o_orderkey", "o_custkey", "o_orderdate", "o_shippriority")
    orders = orders.filter(pc.field("o_orderdate") < day)
    orders = orders.filter(interwarp.isin(orders["o_custkey"], customers["c_custkey"]))
    items = read(folder, "lineitem", "l_orderkey", "l_extendedprice", "l_discount", "l_shipdate")
    items = join(items.filter(pc.field("l_shipdate") > day), orders, "l_orderkey", "o_orderkey")
    keys = ["l_orderkey", "o_orderdate", "o_shippriority"]
    revenues = group(items, keys, revenue=(discounted(items), "sum"))
    return revenues.sort_by([("revenue", "descending"), ("o_orderdate", "ascending")])[:10]


def query_18(folder: Path, quantity: int = 300) -> pa.Table:
    """The hundred dearest orders of more than `quantity` units."""
    items = read(folder, "lineitem", "l_orderkey", "l_quantity")
    large = group(items, ["l_orderkey"], quantity=(items["l_quantity"], "sum"))
    large = large.filter(pc.field("quantity") > 100 * quantity)
    orders = read(folder, "orders", "o_orderkey", "o_custkey", "o_orderdate", "o_totalprice")
    customers = read(folder, "customer", "c_custkey", "c_name")
    found = join(
        join(large, orders, "l_orderkey", "o_orderkey"), customers, "o_custkey", "c_custkey"
    )
    found = found.select(
        ["c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "quantity"]
    )
    return found.sort_by([("o_totalprice", "descending"), ("o_orderdate", "ascending")])[:100]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a folder with each table as a Parquet file")
    data = parser.parse_args().folder
    for query in (query_1, query_3, query_18):
        answer = query(data)
        print(f"\n{query.__name__}", "\t".join(answer.column_names), sep="\n")
        for row in answer.to_pylist():
            print(*row.values(), sep="\t")
