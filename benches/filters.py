#!/usr/bin/env python3
"""Times selective filters on one path of JSON events with 30 keys, and on points, against DuckDB on the same tables.

The events are stored as a variant, as JSON text and as typed columns. Matching rows are distributed uniformly, so no
file or row group can be pruned. The points are stored in random order, and sorted by x, which allows pruning by bounds.
Firn's time includes process startup; DuckDB runs in this process.
"""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import harness
from harness import EngineRunner, check_equal, run_process

ROW_COUNT = 2_000_000
KEYS = {
    "user_id": "(hash(seed, id, 1) % 200000)::bigint",
    "session": "'s' || (hash(seed, id, 2) % 20000)",
    "price": "((hash(seed, id, 3) % 100000) / 100)::decimal(9, 2)",
    "ts": "1700000000000 + id * 10",
    **{f"count_{n}": f"(hash(seed, id, 10 + {n}) % {10 ** (1 + n % 4)})::bigint" for n in range(12)},
    **{f"label_{n}": f"'label-' || (hash(seed, id, 30 + {n}) % {5 * (1 + n)})" for n in range(10)},
    **{f"flag_{n}": f"hash(seed, id, 50 + {n}) % 2 = 0" for n in range(4)},
}
FILTERS = [("user_id", "bigint", "= 4242"), ("session", "varchar", "= 's1234'"), ("price", "double", "> 999.9")]

BOX = "ST_Intersects(p, ST_MakeEnvelope(100, 100, 120, 120))"
# Equivalent for points, and needs no DuckDB extension.
DUCKDB_BOX = "ST_Intersects_Extent(p, 'LINESTRING (100 100, 120 120)'::geometry)"


class Warehouse:
    def __init__(self, firn: Path, warehouse: Path, rows: int, seed: int) -> None:
        self.firn = [firn, "--warehouse", warehouse]
        self.warehouse = warehouse
        self.connection = harness.connect_duckdb()
        shutil.rmtree(warehouse, ignore_errors=True)
        warehouse.mkdir(parents=True)
        self.ids = f"(select range as id, {seed} as seed from range({rows}))"

    def load_table(self, table: str, query: str, columns: str = "") -> None:
        source = self.warehouse / f"{table}.parquet"
        self.connection.execute(f"copy ({query}) to '{source}'")
        if columns:
            run_process(*self.firn, "sql", f"create table {table} ({columns})")
        run_process(*self.firn, "append", table, source, *["--create"] * (not columns), timeout=600)

    def compute_expected(self, table: str, condition: str) -> Any:
        """Computes the expected result from the source file of `table`."""
        return self.connection.execute(
            f"select count(*), sum(id) from '{self.warehouse}/{table}.parquet' where {condition}"
        ).fetchone()

    def time_firn(self, table: str, condition: str, expected: Any, _: bool) -> float:
        query = f"select count(*) as n, sum(id) as total from {table} where {condition}"
        result = run_process(*self.firn, "sql", "--format", "jsonl", query)
        row = json.loads(result.output)
        check_equal((row["n"], row["total"] and int(row["total"])), expected)
        return result.seconds

    def time_duckdb(self, table: str, condition: str, expected: Any, _: bool) -> float:
        query = f"select count(*), sum(id) from iceberg_scan('{self.warehouse}/default/{table}') where {condition}"
        return harness.measure_seconds(lambda: check_equal(self.connection.execute(query).fetchone(), expected))


def benchmark_variants(tables: Warehouse, runs: int) -> None:
    tables.load_table(
        "typed", f"select id, {', '.join(f'{value} as {key}' for key, value in KEYS.items())} from {tables.ids}"
    )
    events = f"select id, to_json(struct_pack({', '.join(KEYS)}))::varchar as v from '{tables.warehouse}/typed.parquet'"
    tables.load_table("text", events, "id bigint, v string")
    tables.load_table("variant", events, "id bigint, v variant")
    for key, sql_type, predicate in FILTERS:
        expected = tables.compute_expected("typed", f"{key} {predicate}")
        engines: dict[str, EngineRunner] = {
            "firn variant": partial(tables.time_firn, "variant", f"v:{key}::{sql_type} {predicate}", expected),
            "firn typed": partial(tables.time_firn, "typed", f"{key} {predicate}", expected),
            "duckdb text": partial(tables.time_duckdb, "text", f"(v ->> '{key}')::{sql_type} {predicate}", expected),
            "duckdb variant": partial(tables.time_duckdb, "variant", f"v.{key}::{sql_type} {predicate}", expected),
        }
        harness.print_report(f"variant {key}", harness.run_benchmark(engines, runs))


def benchmark_points(tables: Warehouse, runs: int) -> None:
    coordinates = (
        f"select id, hash(seed, id, 1) % 1000000 / 1000 as x, hash(seed, id, 2) % 1000000 / 1000 as y from {tables.ids}"
    )
    for table, order in ("scattered", "id"), ("strips", "x"):
        query = f"select id, x, y, 'POINT (' || x || ' ' || y || ')' as p from ({coordinates}) order by {order}"
        tables.load_table(table, query, "id bigint, x double, y double, p geometry")
        expected = tables.compute_expected(table, "x between 100 and 120 and y between 100 and 120")
        engines: dict[str, EngineRunner] = {
            "firn": partial(tables.time_firn, table, BOX, expected),
            "duckdb": partial(tables.time_duckdb, table, DUCKDB_BOX, expected),
        }
        harness.print_report(f"points {table}", harness.run_benchmark(engines, runs))


def main() -> None:
    options = harness.build_parser(__doc__).parse_args()
    tables = Warehouse(options.firn, options.dir / "filters", int(ROW_COUNT * options.scale), options.seed)
    for name, benchmark in {"variants": benchmark_variants, "points": benchmark_points}.items():
        if options.only in name:
            benchmark(tables, options.runs)


if __name__ == "__main__":
    main()
