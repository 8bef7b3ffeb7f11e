#!/usr/bin/env python3
"""Exports Iceberg tables to CSV, JSON Lines and Parquet files with `firn scan -o`, DuckDB's COPY and Polars' sinks.

Firn's time includes process startup; a peer's does not. All engines preserve row order and write Parquet with zstd at
level 1. DuckDB reads each output file and compares it with the source rows.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import harness
import polars as pl

ROW_COUNT = 1_000_000
WORDS = "['fresh', 'slow, but sure', 'parcel', 'final', 'deposit', 'quietly', 'even', 'ironic', 'Zürich', 'pending']"
# `h(i, salt, n)` is a pseudorandom integer in [0, n).
TABLES = {
    "orders": f"""
        i AS id, h(i, 1, 200000)::INT AS part, h(i, 2, 50)::INT AS quantity,
        (h(i, 3, 10000000) / 100)::DECIMAL(15, 2) AS price, (h(i, 4, 11) / 100)::DECIMAL(15, 2) AS discount,
        DATE '2020-01-01' + h(i, 5, 2500)::INT AS shipped, ['AIR', 'RAIL', 'SHIP', 'TRUCK'][1 + h(i, 6, 4)] AS mode,
        h(i, 7, 2) = 0 AS returned,
        concat_ws(' ', {WORDS}[1 + h(i, 8, 10)], {WORDS}[1 + h(i, 9, 10)], {WORDS}[1 + h(i, 10, 10)], h(i, 11, 999))
            AS note""",
    "events": """
        i AS id, TIMESTAMP '2024-01-01' + to_microseconds(i * 250000 + h(i, 1, 250000)) AS seen,
        h(i, 2, 5000000000) AS visitor, 'kind_' || h(i, 3, 40) AS kind,
        if(h(i, 4, 5) = 0, NULL, h(i, 5, 1000000000) / 7919) AS score,
        'https://shop.example/item/' || h(i, 6, 4000000) AS url""",
    "nested": """
        i AS id, {'name': 'user "' || h(i, 1, 100000) || '"', 'age': h(i, 2, 90)::INT, 'paid': h(i, 3, 2) = 0} AS who,
        [h(i, 4 + n, 1000) FOR n IN range(h(i, 4, 6))] AS items""",
}
DUCKDB_OPTIONS = {"csv": "FORMAT csv", "jsonl": "FORMAT json", "parquet": "COMPRESSION zstd, COMPRESSION_LEVEL 1"}


def compute_digest(connection: Any, source: str) -> object:
    return connection.execute(
        f"SELECT count(*), sum(hash(t, n)) FROM (SELECT t, row_number() OVER () n FROM {source} t)"
    ).fetchone()


def digest_file(connection: Any, file: Path, types: dict[str, str]) -> object:
    reader = {
        ".csv": f"read_csv('{file}', header = true, columns = {types}, auto_detect = false)",
        ".jsonl": f"read_json('{file}', columns = {types}, format = 'newline_delimited')",
        ".parquet": f"read_parquet('{file}')",
    }
    return compute_digest(connection, reader[file.suffix])


def export_with_duckdb(table: Path, file: Path) -> float:
    with harness.connect_duckdb() as connection:
        copy = f"COPY (FROM iceberg_scan('{table}')) TO '{file}' ({DUCKDB_OPTIONS[file.suffix[1:]]})"
        return harness.measure_seconds(lambda: connection.execute(copy))


def export_with_polars(table: Path, file: Path) -> float:
    metadata = max(table.glob("metadata/v*.metadata.json"))
    sinks: dict[str, Callable[[Any], object]] = {
        ".csv": lambda rows: rows.sink_csv(file),
        ".jsonl": lambda rows: rows.sink_ndjson(file),
        ".parquet": lambda rows: rows.sink_parquet(file, compression="zstd", compression_level=1),
    }
    return harness.measure_seconds(lambda: sinks[file.suffix](pl.scan_iceberg(str(metadata))))


def main() -> None:
    args = harness.build_parser(__doc__).parse_args()
    directory = args.dir / "export"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    connection = harness.connect_duckdb()
    connection.execute(
        f"CREATE MACRO h(i, salt, n) AS (hash(hash(i) + hash(salt * 1000 + {args.seed})::HUGEINT) % n)::BIGINT"
    )

    def export_with_firn(table: Path, file: Path) -> float:
        return harness.run_process(args.firn, "scan", table, "-o", file).seconds

    for name, columns in TABLES.items():
        # CSV has no nested values: Polars rejects them, and DuckDB uses a nonstandard syntax.
        formats = [
            file_format
            for file_format in DUCKDB_OPTIONS
            if args.only in f"{name}-{file_format}" and (name, file_format) != ("nested", "csv")
        ]
        if not formats:
            continue
        source = directory / "source.parquet"
        connection.execute(f"COPY (SELECT {columns} FROM range({int(ROW_COUNT * args.scale)}) r(i)) TO '{source}'")
        harness.run_process(args.firn, "--warehouse", directory, "append", name, source, "--create")
        types = {column[0]: column[1] for column in connection.execute(f"DESCRIBE FROM '{source}'").fetchall()}
        digest = partial(digest_file, connection, types=types)
        for file_format in formats:
            run_case(
                f"{name}-{file_format}",
                directory / "default" / name,
                export_with_firn,
                digest,
                digest(source),
                args.runs,
            )
    shutil.rmtree(directory)


Export = Callable[[Path, Path], float]


def run_case(
    case: str, table: Path, export_with_firn: Export, digest: Callable[[Path], object], expected: object, runs: int
) -> None:
    file = table.parents[1] / case.replace("-", ".")
    sizes = []

    def run_once(export: Export, should_verify: bool) -> float:
        seconds = export(table, file)
        if should_verify:
            sizes.append(f"{file.stat().st_size / 1e6:.0f}")
            harness.check_equal(digest(file), expected)
        file.unlink()
        return seconds

    exports = {"firn": export_with_firn, "duckdb": export_with_duckdb, "polars": export_with_polars}
    results = harness.run_benchmark({name: partial(run_once, export) for name, export in exports.items()}, runs)
    harness.print_report(f"export {case}", results, f"{' / '.join(sizes)} MB")


if __name__ == "__main__":
    main()
