#!/usr/bin/env python3
"""Times large SQL statements against DuckDB: a long IN list, a wide table and a long VALUES list.

Firn's time includes process startup; DuckDB's does not. DuckDB reads the same Iceberg tables, and writes its VALUES to
a Parquet file without a commit.
"""

import random
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
import pyarrow.parquet as pq
from harness import EngineRunner, check_equal

IN_LIST_LENGTH = 10_000
COLUMN_COUNT = 10_000
VALUES_ROW_COUNT = 100_000
ROW_COUNT = 2_000_000


class Warehouse:
    def __init__(self, firn: Path, directory: Path) -> None:
        self.firn = firn
        self.directory = directory
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)

    def run_sql(self, script: str) -> harness.ProcessResult:
        return harness.run_process(
            self.firn, "--warehouse", self.directory, "sql", "--format", "csv", input=script, timeout=600
        )

    def build_runners(self, table: str, query: str, expected: list[int]) -> dict[str, EngineRunner]:
        """`query` has a `{}` placeholder for the table, and returns one row of integers."""

        def time_firn(_: bool) -> float:
            result = self.run_sql(query.format(table))
            check_equal([int(value) for value in result.output.splitlines()[1].split(",")], expected)
            return result.seconds

        def time_duckdb(_: bool) -> float:
            text = query.format(f"iceberg_scan('{self.directory}/default/{table}')")
            with harness.connect_duckdb() as connection:
                return harness.measure_seconds(lambda: check_equal(list(connection.execute(text).fetchone()), expected))

        return {"firn": time_firn, "duckdb": time_duckdb}


def prepare_in_list(warehouse: Warehouse, rng: random.Random, scale: float) -> dict[str, EngineRunner]:
    warehouse.run_sql(
        f"create table keys as select value as id, value * 7919 % {ROW_COUNT} as k from range({ROW_COUNT})"
    )
    keys = rng.sample(range(2 * ROW_COUNT), int(IN_LIST_LENGTH * scale))
    matching_keys = [key for key in keys if key < ROW_COUNT]
    query = f"select count(*), sum(k) from {{}} where k in ({', '.join(map(str, keys))})"
    return warehouse.build_runners("keys", query, [len(matching_keys), sum(matching_keys)])


def prepare_wide_table(
    warehouse: Warehouse, rng: random.Random, scale: float, selects_all: bool
) -> dict[str, EngineRunner]:
    table = f"wide_{selects_all}"
    row = [rng.randrange(1000) for _ in range(int(COLUMN_COUNT * scale))]
    columns = ", ".join(f"c{index} int" for index in range(len(row)))
    warehouse.run_sql(f"create table {table} ({columns}); insert into {table} values ({', '.join(map(str, row))})")
    outputs, expected = ("*", row) if selects_all else ("c1, c7", [row[1], row[7]])
    return warehouse.build_runners(table, f"select {outputs} from {{}} where c3 + 1 > 0", expected)


def prepare_insert_values(warehouse: Warehouse, rng: random.Random, scale: float) -> dict[str, EngineRunner]:
    count = int(VALUES_ROW_COUNT * scale)
    rows = ", ".join(
        f"({n}, 'name {rng.randrange(10**6)}', {rng.randrange(10**6) / 100:.2f}, date '2024-01-{1 + n % 28:02}')"
        for n in range(count)
    )

    def time_firn(_: bool) -> float:
        warehouse.run_sql("create or replace table t (id bigint, name string, price decimal(9, 2), day date)")
        seconds = warehouse.run_sql(f"insert into t values {rows}").seconds
        check_equal(warehouse.run_sql("select count(distinct id) from t").output.split()[-1], str(count))
        return seconds

    def time_duckdb(_: bool) -> float:
        file = warehouse.directory / "values.parquet"
        with harness.connect_duckdb() as connection:
            seconds = harness.measure_seconds(lambda: connection.execute(f"copy (values {rows}) to '{file}'"))
        check_equal(pq.read_metadata(file).num_rows, count)
        return seconds

    return {"firn": time_firn, "duckdb": time_duckdb}


CASES: dict[str, Callable[[Warehouse, random.Random, float], dict[str, EngineRunner]]] = {
    "sql-in-list": prepare_in_list,
    "sql-wide-narrow": partial(prepare_wide_table, selects_all=False),
    "sql-wide-star": partial(prepare_wide_table, selects_all=True),
    "sql-insert-values": prepare_insert_values,
}


def main() -> None:
    args = harness.build_parser(__doc__).parse_args()
    warehouse = Warehouse(args.firn, args.dir / "statements")
    for name, prepare in CASES.items():
        if args.only in name:
            harness.print_report(
                name, harness.run_benchmark(prepare(warehouse, random.Random(args.seed), args.scale), args.runs)
            )
    shutil.rmtree(warehouse.directory)


if __name__ == "__main__":
    main()
