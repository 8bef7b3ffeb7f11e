#!/usr/bin/env python3
"""Appends a Parquet file to a new Iceberg table with Firn, PyIceberg and Polars, and verifies the rows.

All engines use a SQLite catalog, write zstd at level 3, and commit. Firn's time includes process startup and fsync; the
peers run in this process. TPC-H defines the rows of lineitem, so the seed affects only the other inputs. With --memory,
reports Firn's peak memory on inputs of up to 10 GB at scale 1.
"""

import math
import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table
from pyiceberg.transforms import IdentityTransform, MonthTransform

ZSTD_LEVEL = 3
NESTED_QUERY = """
    select i as id, list_transform(range(h(i, 1, 8)), lambda n: h(i * 8 + n, 2, 100000)) as scores,
        case when i % 7 > 0 then list_transform(range(h(i, 3, 4)), lambda n: 'tag' || h(i * 4 + n, 4, 500)) end as tags,
        map_from_entries(list_transform(range(h(i, 5, 5)), lambda n: ('key' || n, h(i * 5 + n, 6, 9999) / 8))) as stats,
        list_transform(range(h(i, 7, 3)), lambda n: {{'sku': 'S' || h(i + n, 8, 40000), 'count': n::int}}) as items
    from range({rows}) r(i)"""


@dataclass
class BenchmarkCase:
    name: str
    generate_source: Callable[[Namespace, Path], None]
    # The source column and its transform.
    partitioning: tuple[str, Any] | None = None
    checked_columns: str = "*"


def generate_lineitem(args: Namespace, file: Path) -> None:
    harness.generate_tpch_table("lineitem", 1 if args.memory else args.scale, file.parent)


def generate_nested(args: Namespace, file: Path) -> None:
    connection = harness.connect_duckdb()
    connection.execute(f"create macro h(i, salt, n) as (hash(i * 1000003 + salt * 1009 + {args.seed}) % n)::bigint")
    connection.execute(f"copy ({NESTED_QUERY.format(rows=int(2_000_000 * args.scale))}) to '{file}'")


def generate_wide(args: Namespace, file: Path) -> None:
    rng = np.random.default_rng(args.seed)
    row_count = int(2000 * args.scale)
    words = pa.array([f"word {number}" for number in range(50)])
    generators = [lambda: rng.integers(0, 1000, row_count), lambda: rng.random(row_count).round(2)]
    generators += [lambda: words.take(rng.integers(0, len(words), row_count))]
    pq.write_table(pa.table({f"c{index}": generators[index % 3]() for index in range(10_000)}), file)


def generate_scattered(args: Namespace, file: Path) -> None:
    rng = np.random.default_rng(args.seed)
    row_count = int(2_000_000 * args.scale)
    columns = {
        "id": np.arange(row_count),
        "shop": rng.integers(0, 200, row_count),
        "amount": rng.random(row_count).round(4),
    }
    pq.write_table(pa.table(columns), file)


BY_MONTH: tuple[str, Any] = ("l_shipdate", MonthTransform())
CASES = [
    BenchmarkCase("lineitem", generate_lineitem),
    BenchmarkCase("lineitem by month", generate_lineitem, BY_MONTH),
    BenchmarkCase("200 partitions", generate_scattered, ("shop", IdentityTransform())),
    BenchmarkCase("lists and maps", generate_nested),
    BenchmarkCase("10,000 columns", generate_wide, checked_columns="'^c(0|.*99)$'"),
]


def create_table(case: BenchmarkCase, source: Path, warehouse: Path) -> tuple[Table, str]:
    """Creates an empty table with the schema of `source`. Returns it and the catalog URI."""
    shutil.rmtree(warehouse, ignore_errors=True)
    warehouse.mkdir()
    uri = f"sqlite:///{warehouse}/catalog.db"
    catalog = SqlCatalog("default", uri=uri, warehouse=f"file://{warehouse}")
    catalog.create_namespace("ns")
    properties = {"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": str(ZSTD_LEVEL)}
    table = catalog.create_table("ns.t", read_schema(source), properties=properties)
    if case.partitioning:
        with table.update_spec() as spec:
            spec.add_field(*case.partitioning)
    # Flush now, so that Firn's fsync does not wait for another engine's dirty pages.
    os.sync()
    return table, uri


def read_schema(source: Path) -> pa.Schema:
    """Reads the schema of `source` with string views as strings, because PyIceberg cannot partition views."""
    fields = pq.read_schema(source)
    return pa.schema((field.name, pa.string() if field.type == pa.string_view() else field.type) for field in fields)


def compute_digest(case: BenchmarkCase, files: str) -> tuple[int, int]:
    """Returns the row count and the sum of the row hashes."""
    totals = f"count(*), sum(hash(row(*columns({case.checked_columns}))))"
    return (
        harness.connect_duckdb()
        .execute(f"select {totals} from read_parquet('{files}', hive_partitioning=false)")
        .fetchone()
    )


def describe_output(warehouse: Path) -> str:
    sizes = [file.stat().st_size for file in warehouse.rglob("*.parquet")]
    return f"{sum(sizes) / 1e6:.0f} MB in {len(sizes)}"


def run_case(args: Namespace, case: BenchmarkCase, source: Path, warehouse: Path) -> None:
    expected = compute_digest(case, str(source))
    sizes = []

    def run_once(name: str, should_verify: bool) -> float:
        table, uri = create_table(case, source, warehouse)
        if name == "firn":
            seconds = harness.run_process(args.firn, "--catalog", uri, "append", "ns.t", source).seconds
        elif name == "pyiceberg":
            seconds = harness.measure_seconds(lambda: table.append(pq.read_table(source, schema=read_schema(source))))
        else:
            sink = partial(pl.scan_parquet(source).sink_iceberg, table, mode="append")
            seconds = harness.measure_seconds(lambda: sink(compression="zstd", compression_level=ZSTD_LEVEL))
        if should_verify:
            sizes.append(describe_output(warehouse))
            harness.check_equal(compute_digest(case, f"{warehouse}/**/*.parquet"), expected)
        return seconds

    results = harness.run_benchmark(
        {name: partial(run_once, name) for name in ["firn", "pyiceberg", "polars"]}, args.runs
    )
    harness.print_report(case.name, results, f"{' / '.join(sizes)} files")


def measure_memory(args: Namespace, source: Path, warehouse: Path) -> None:
    copy_count = math.ceil(args.scale * 10e9 / source.stat().st_size)
    # TPC-H assigns each row a random one of 10,000 suppliers.
    by_supplier = BenchmarkCase("10,000 partitions", generate_lineitem, ("l_suppkey", IdentityTransform()))
    for case, copies in [(CASES[0], copy_count), (CASES[1], copy_count), (by_supplier, min(copy_count, 4))]:
        _, uri = create_table(case, source, warehouse)
        peak = harness.measure_peak_mb(args.firn, "--catalog", uri, "append", "ns.t", *[source] * copies)
        expected = tuple(copies * total for total in compute_digest(case, str(source)))
        harness.check_equal(compute_digest(case, f"{warehouse}/**/*.parquet"), expected)
        input_gb = copies * source.stat().st_size / 1e9
        print(
            f"{case.name:24} {input_gb:.1f} GB read | peak {peak:.0f} MB | {describe_output(warehouse)} files",
            flush=True,
        )


def main() -> None:
    parser = harness.build_parser(__doc__)
    parser.add_argument("--memory", action="store_true")
    args = parser.parse_args()
    directory = args.dir / "append"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    for case in CASES[:1] if args.memory else [case for case in CASES if args.only in case.name]:
        source = directory / f"{case.generate_source.__name__.removeprefix('generate_')}.parquet"
        if not source.exists():
            case.generate_source(args, source)
        if args.memory:
            measure_memory(args, source, directory / "warehouse")
        else:
            run_case(args, case, source, directory / "warehouse")
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
