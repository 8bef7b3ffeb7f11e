#!/usr/bin/env python3
"""Times deletes, updates, commits and maintenance in Firn and PyIceberg, and verifies the remaining row count.

Both use the same tables in one SQLite catalog. PyIceberg writes them, and they are reset before each run. Both write
zstd at level 3. Firn's time includes process startup. PyIceberg runs in this process, and is omitted from the cases
that it does not support.
"""

import os
import shutil
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import TimeoutExpired

import harness
import numpy as np
import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

MERGE_ON_READ = "alter table ns.t set tblproperties ('format-version'='3', 'write.delete.mode'='merge-on-read');"
PROPERTIES = {"write.parquet.compression-level": "3", "write.metadata.delete-after-commit.enabled": "true"}


@dataclass
class BenchmarkCase:
    name: str
    table: str
    firn: list[str]
    pyiceberg: Callable[[Table], object] | None
    expected_row_count: int


def generate_events(seed: int, first_id: int, count: int, day_count: int) -> pa.Table:
    ids = np.arange(first_id, first_id + count)
    rng = np.random.default_rng([seed, first_id])
    return pa.table(
        {
            "id": ids,
            "day": ids % day_count,
            "bucket": ids % 100,
            "amount": rng.random(count),
            "page": pa.array(rng.integers(0, 50_000, count)).cast(pa.string()),
        }
    )


def create_table(catalog: SqlCatalog, name: str, seed: int, row_count: int, file_count: int) -> bytes:
    """Writes a table and returns the contents of its metadata file."""
    table = catalog.create_table(f"ns.{name}", generate_events(seed, 0, 1, 1).schema, properties=PROPERTIES)
    if name == "large":
        for part in range(8):
            table.append(generate_events(seed, part * row_count // 8, row_count // 8, 365))
    elif name == "small":
        with table.update_spec() as spec:
            spec.add_identity("day")
        for part in range(20):
            table.append(generate_events(seed, part * file_count * 10, file_count * 10, file_count // 20))
    return Path(table.metadata_location.removeprefix("file://")).read_bytes()


def build_cases(seed: int, row_count: int, file_count: int, commit_count: int, script: Path) -> list[BenchmarkCase]:
    def append_each(table: Table) -> None:
        deadline = time.monotonic() + harness.TIMEOUT_SECONDS
        for row in range(commit_count):
            table.append(generate_events(seed, row, 1, 1))
            if time.monotonic() > deadline:
                raise TimeoutExpired("pyiceberg", harness.TIMEOUT_SECONDS)

    def overwrite(table: Table) -> None:
        table.overwrite(table.scan().to_arrow())

    def build_delete_case(name: str, table: str, condition: str, expected_row_count: int) -> BenchmarkCase:
        return BenchmarkCase(
            name,
            table,
            ["sql", f"delete from ns.t where {condition}"],
            lambda iceberg_table: iceberg_table.delete(condition),
            expected_row_count,
        )

    script.write_text("".join(f"insert into ns.t values ({row}, 0, 0, 0.5, 'x');\n" for row in range(commit_count)))
    sparse_filter = f"bucket = {seed % 100}"
    remaining_count = row_count // 100 * 99
    return [
        build_delete_case("delete one row", "large", f"id = {seed * 12345 % row_count}", row_count - 1),
        build_delete_case("delete 1% of every file", "large", sparse_filter, remaining_count),
        BenchmarkCase(
            "delete 1% by vectors",
            "large",
            ["sql", f"{MERGE_ON_READ} delete from ns.t where {sparse_filter}"],
            None,
            remaining_count,
        ),
        BenchmarkCase("update every row", "large", ["sql", "update ns.t set amount = amount * 2"], None, row_count),
        build_delete_case("delete a partition", "small", f"day = {seed % (file_count // 20)}", file_count * 200 - 4000),
        BenchmarkCase(f"compact {file_count} files", "small", ["compact", "ns.t"], overwrite, file_count * 200),
        BenchmarkCase(
            f"{commit_count} commits of a row", "empty", ["sql", "-f", str(script)], append_each, commit_count
        ),
        BenchmarkCase("check --deep", "large", ["check", "ns.t", "--deep"], None, row_count),
    ]


def run_case(args: Namespace, case: BenchmarkCase, catalog: SqlCatalog, metadata: bytes) -> None:
    firn = partial(harness.run_process, args.firn, "--catalog", catalog.properties["uri"], timeout=600)

    def run_once(pyiceberg: Callable[[Table], object] | None, should_verify: bool) -> float:
        # Use a copy, because later commits delete the metadata file that they started from.
        initial_metadata_file = args.dir / f"changes/ns/{case.table}/metadata/00000-start.metadata.json"
        initial_metadata_file.write_bytes(metadata)
        table = catalog.register_table("ns.t", f"file://{initial_metadata_file}")
        # Flush now, so that Firn's fsync does not wait for another engine's dirty pages.
        os.sync()
        try:
            seconds = harness.measure_seconds(lambda: pyiceberg(table)) if pyiceberg else firn(*case.firn).seconds
            if should_verify:
                harness.check_equal(int(firn("scan", "ns.t", "--format", "null").output), case.expected_row_count)
            return seconds
        finally:
            catalog.drop_table("ns.t")

    engines = {"firn": partial(run_once, None)}
    if case.pyiceberg:
        engines["pyiceberg"] = partial(run_once, case.pyiceberg)
    harness.print_report(case.name, harness.run_benchmark(engines, args.runs))


def main() -> None:
    args = harness.build_parser(__doc__).parse_args()
    directory = args.dir / "changes"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    catalog = SqlCatalog("default", uri=f"sqlite:///{directory}/catalog.db", warehouse=f"file://{directory}")
    catalog.create_namespace("ns")
    row_count = 800 * int(10_000 * args.scale)
    file_count = 20 * int(100 * args.scale)
    tables: dict[str, bytes] = {}
    for case in build_cases(args.seed, row_count, file_count, int(1000 * args.scale), directory / "inserts.sql"):
        if args.only in case.name:
            if case.table not in tables:
                tables[case.table] = create_table(catalog, case.table, args.seed, row_count, file_count)
            run_case(args, case, catalog, tables[case.table])
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
