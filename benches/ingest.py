#!/usr/bin/env python3
"""Times `firn append --create` on CSV, JSON and Parquet files against DuckDB and Polars, and verifies the rows.

All engines infer the types and write Parquet with zstd at level 1. Firn's time includes process startup, table metadata
and fsync. A peer runs in this process and writes only one Parquet file.
"""

import os
import shutil
from argparse import Namespace
from functools import partial
from pathlib import Path

import harness
import polars as pl

ORDERS = """
    select i as id, (h(i, 0) % 200000)::int as customer, (h(i, 1) % 50)::int as quantity,
        (h(i, 2) % 10000000 / 100)::decimal(12, 2) as price, date '2020-01-01' + (h(i, 3) % 2000)::int as day,
        timestamp '2024-01-01' + to_seconds(i) as placed_at, h(i, 4) % 3 = 0 as is_gift,
        ['AIR', 'RAIL', 'SHIP', 'TRUCK'][(1 + h(i, 5) % 4)::int] as mode,
        case when i % 9 > 0 then 'note ' || md5(i::varchar)[:(5 + h(i, 6) % 20)::int] end as note
    from range({rows}) r(i)"""
EVENTS = """
    select i as id, timestamp '2024-01-01' + to_milliseconds(i * 37) as seen_at,
        struct_pack(id := (h(i, 0) % 99991)::int, name := 'user "' || h(i, 0) % 99991 || '"',
            place := struct_pack(lat := h(i, 1) / 2e17, lon := h(i, 2) / 1e17)) as who,
        list_transform(range((h(i, 3) % 4)::int), lambda t: 'tag' || h(i, t + 9) % 40) as tags,
        'https://example.com/p/' || h(i, 4) % 5000 as url
    from range({rows}) r(i)"""
REVIEWS = """
    select i as id, (h(i, 0) % 5)::int as stars,
        'They said "' || md5(i::varchar) || '",' || chr(10) || repeat('fine, thanks. ', (h(i, 0) % 30)::int) as body
    from range({rows}) r(i)"""
READINGS = """
    select i as id, 'Gerät ' || h(i, 0) % 700 as device, h(i, 1) / 1e19 as signal,
        (h(i, 2) % 8000)::int / 100 - 20 as celsius, h(i, 3) % 2 = 0 as is_on
    from range({rows}) r(i)"""
ROW_COUNT = 2_000_000

# The file name, its source query, its fraction of ROW_COUNT, and DuckDB's COPY options.
INPUTS = [
    ("orders.csv", ORDERS, 1, "format csv"),
    ("orders.csv.gz", ORDERS, 0.5, "format csv, compression gzip"),
    ("small.csv", ORDERS, 0.0005, "format csv"),
    ("reviews.csv", REVIEWS, 0.25, "format csv"),
    ("quoted.csv", READINGS, 1, "format csv, delimiter ';', force_quote *"),
    ("orders.jsonl", ORDERS, 0.5, "format json"),
    ("events.jsonl", EVENTS, 0.25, "format json"),
    ("events.json", EVENTS, 0.25, "format json, array true"),
    ("orders.parquet", ORDERS, 1, "format parquet"),
]


def convert_with_polars(source: Path, target: Path) -> None:
    if ".csv" in source.name:
        rows = pl.scan_csv(source, try_parse_dates=True, separator=";" if source.stem == "quoted" else ",")
    elif source.suffix == ".parquet":
        rows = pl.scan_parquet(source)
    else:
        rows = pl.scan_ndjson(source) if source.suffix == ".jsonl" else pl.read_json(source).lazy()
    rows.sink_parquet(target, compression="zstd", compression_level=1)


def run_case(args: Namespace, source: Path, row_count: int) -> None:
    output_directory = source.parent / "out"
    connection = harness.connect_duckdb()

    def run_once(name: str, should_verify: bool) -> float:
        shutil.rmtree(output_directory, ignore_errors=True)
        output_directory.mkdir()
        # Flush now, so that Firn's fsync does not wait for another engine's dirty pages.
        os.sync()
        if name == "firn":
            level = ["--table-property", "write.parquet.compression-level=1"]
            seconds = harness.run_process(
                args.firn, "--warehouse", output_directory, "append", "t", source, "--create", *level
            ).seconds
        elif name == "duckdb":
            copy = f"copy (from '{source}') to '{output_directory}/t.parquet' (compression zstd, compression_level 1)"
            seconds = harness.measure_seconds(lambda: connection.execute(copy))
        else:
            seconds = harness.measure_seconds(lambda: convert_with_polars(source, output_directory / "t.parquet"))
        if should_verify:
            totals = connection.execute(
                f"select count(*), sum(id::bigint) from '{output_directory}/**/*.parquet'"
            ).fetchone()
            harness.check_equal(totals, (row_count, row_count * (row_count - 1) // 2))
        return seconds

    results = harness.run_benchmark({name: partial(run_once, name) for name in ["firn", "duckdb", "polars"]}, args.runs)
    harness.print_report(source.name, results, f"{source.stat().st_size / 1e6:.1f} MB")


def main() -> None:
    args = harness.build_parser(__doc__).parse_args()
    directory = args.dir / "ingest"
    connection = harness.connect_duckdb()
    connection.execute(f"create macro h(i, salt) as hash(i * 1000003 + salt * 1009 + {args.seed})")
    for file, query, row_fraction, options in INPUTS:
        if args.only in file:
            directory.mkdir(parents=True, exist_ok=True)
            row_count = max(1, int(ROW_COUNT * row_fraction * args.scale))
            connection.execute(f"copy ({query.format(rows=row_count)}) to '{directory / file}' ({options})")
            run_case(args, directory / file, row_count)
            shutil.rmtree(directory)


if __name__ == "__main__":
    main()
