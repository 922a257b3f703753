"""The example's answers, against DuckDB's."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

duckdb = pytest.importorskip("duckdb")
EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/tpch.py"))

QUERIES = {
    "query_1": """
        select l_returnflag, l_linestatus, 100 * sum(l_quantity), 100 * sum(l_extendedprice),
            10000 * sum(l_extendedprice * (1 - l_discount)),
            1000000 * sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
            100 * avg(l_quantity), 100 * avg(l_extendedprice), 100 * avg(l_discount), count(*)
        from lineitem where l_shipdate <= date '1998-09-02' group by 1, 2 order by 1, 2""",
    "query_3": """
        select l_orderkey, o_orderdate, o_shippriority,
            10000 * sum(l_extendedprice * (1 - l_discount))
        from customer join orders on c_custkey = o_custkey join lineitem on l_orderkey = o_orderkey
        where c_mktsegment = 'BUILDING'
            and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by 1, 2, 3 order by 4 desc, 2 limit 10""",
    "query_18": """
        select c_name, c_custkey, o_orderkey, o_orderdate, 100 * o_totalprice, 100 * sum(l_quantity)
        from customer join orders on c_custkey = o_custkey join lineitem on l_orderkey = o_orderkey
        group by all having sum(l_quantity) > 220 order by 5 desc, 4 limit 100""",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not shutil.which("tpchgen-cli"):
        pytest.skip("tpchgen-cli is not installed")
    folder = tmp_path_factory.mktemp("tpch")
    command = ["tpchgen-cli", "parquet", "--scale-factor=0.001", f"--output-dir={folder}"]
    subprocess.run(command, check=True)
    return folder


@pytest.mark.parametrize("name", QUERIES)
def test_the_answer_is_duckdbs(folder, name):
    database = duckdb.connect()
    for table in ("customer", "orders", "lineitem"):
        database.read_parquet(str(folder / f"{table}.parquet")).create_view(table)
    expected = database.sql(QUERIES[name]).fetchall()
    # So little data has no order of 300 units.
    found = EXAMPLE[name](folder, *([220] if name == "query_18" else [])).to_pylist()
    assert len(found) == len(expected) >= 4
    for ours, theirs in zip(found, expected, strict=True):
        close = [pytest.approx(it, rel=1e-12) if isinstance(it, float) else it for it in theirs]
        assert list(ours.values()) == close
