#!/usr/bin/env python3
"""Runs TPC-H queries 1, 3 and 6 with `firn sql` and DuckDB on the same Iceberg tables, and compares the results.

Firn's time includes process startup. DuckDB's does not, and each of its runs uses a new connection. The tables are
generated on the first run at each scale. TPC-H defines their rows, so the seed has no effect.
"""

import math
import shutil
import subprocess
import time
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import harness
import pyarrow as pa

TABLES = ["customer", "lineitem", "orders"]
# The queries use TPC-H's validation parameters.
QUERIES = {
    "tpch-q1": """
        select l_returnflag, l_linestatus, sum(l_quantity) as quantity, sum(l_extendedprice) as price,
            sum(l_extendedprice * (1 - l_discount)) as discounted,
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as charged,
            avg(l_quantity) as mean_quantity, avg(l_extendedprice) as mean_price, avg(l_discount) as mean_discount,
            count(*) as items
        from lineitem where l_shipdate <= date '1998-09-02'
        group by l_returnflag, l_linestatus order by l_returnflag, l_linestatus""",
    "tpch-q3": """
        select l_orderkey, sum(l_extendedprice * (1 - l_discount)) as revenue, o_orderdate, o_shippriority
        from customer, orders, lineitem
        where c_custkey = o_custkey and l_orderkey = o_orderkey and c_mktsegment = 'BUILDING'
            and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by l_orderkey, o_orderdate, o_shippriority order by revenue desc, o_orderdate limit 10""",
    "tpch-q6": """
        select sum(l_extendedprice * l_discount) as revenue from lineitem
        where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
            and l_discount between 0.05 and 0.07 and l_quantity < 24""",
}
Rows = list[tuple[Any, ...]]


def generate_tables(firn: Path, warehouse: Path, scale: float) -> None:
    shutil.rmtree(warehouse, ignore_errors=True)
    warehouse.mkdir(parents=True)
    for table in TABLES:
        file = harness.generate_tpch_table(table, scale, warehouse)
        harness.run_process(firn, "--warehouse", warehouse, "append", table, file, "--create", timeout=600)
        file.unlink()


def connect_with_views(warehouse: Path) -> Any:
    connection = harness.connect_duckdb()
    for table in TABLES:
        path = str(warehouse / "default" / table).replace("'", "''")
        connection.execute(f"create view {table} as from iceberg_scan('{path}')")
    return connection


def time_duckdb(warehouse: Path, query: str, _: bool) -> float:
    with connect_with_views(warehouse) as connection:
        return harness.measure_seconds(lambda: connection.execute(query).fetchall())


def time_firn(firn: Path, warehouse: Path, query: str, should_verify: bool) -> float:
    command = [str(firn), "--warehouse", str(warehouse), "sql", "--format", "arrow", query]
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    seconds = time.perf_counter() - start
    if should_verify:
        columns = pa.ipc.open_stream(output).read_all().columns
        with connect_with_views(warehouse) as connection:
            expected = connection.execute(query).fetchall()
        check_rows(list(zip(*(column.to_pylist() for column in columns), strict=True)), expected)
    return seconds


def check_rows(actual_rows: Rows, expected_rows: Rows) -> None:
    """Allows a tolerance: DuckDB divides decimals as doubles, and Firn adds four digits to the dividend's scale."""

    def is_close(a: Any, b: Any) -> bool:
        is_fraction = isinstance(a, float | Decimal) and isinstance(b, float)
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-6) if is_fraction else bool(a == b)

    harness.check_equal(len(actual_rows), len(expected_rows))
    for actual, expected in zip(actual_rows, expected_rows, strict=True):
        if len(actual) != len(expected) or not all(map(is_close, actual, expected, strict=True)):
            harness.check_equal(actual, expected)


def main() -> None:
    args = harness.build_parser(__doc__).parse_args()
    warehouse = args.dir / f"tpch-{args.scale:g}"
    if not (warehouse / "default" / TABLES[-1] / "metadata").exists():
        generate_tables(args.firn, warehouse, args.scale)
    for name, query in QUERIES.items():
        if args.only in name:
            engines = {
                "firn": partial(time_firn, args.firn, warehouse, query),
                "duckdb": partial(time_duckdb, warehouse, query),
            }
            harness.print_report(name, harness.run_benchmark(engines, args.runs))


if __name__ == "__main__":
    main()
