#!/usr/bin/env python3
"""Times metadata-only operations: ALTER, the history commands, very wide schemas and long IN lists.

Firn's time includes process startup; PyIceberg's excludes startup and imports. Cases without a peer run at two sizes or
compare several commands, to show how the duration scales.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import workloads
from harness import EngineRunner, build_parser, check_equal, print_report, run_benchmark, run_process
from table_writer import TableWriter, serialize_bound, to_avro_map

ADD_COLUMN_SQL = "ALTER TABLE t ADD COLUMN added STRING"


def read_latest_metadata(table: Path) -> Any:
    return json.loads(max(table.glob("metadata/*.metadata.json"), key=lambda file: file.stat().st_mtime).read_text())


def read_column_names(table: Path) -> list[str]:
    metadata = read_latest_metadata(table)
    [schema] = [schema for schema in metadata["schemas"] if schema["schema-id"] == metadata["current-schema-id"]]
    return [field["name"] for field in schema["fields"]]


def create_writable_copy(source: str, warehouse: Path) -> Path:
    """Creates the table `default.t` with its own metadata file and the data files of `source`."""
    table = warehouse / "default/t"
    shutil.rmtree(warehouse, ignore_errors=True)
    (table / "metadata").mkdir(parents=True)
    text = Path(source, "metadata/v1.metadata.json").read_text()
    (table / "metadata/v1.metadata.json").write_text(text.replace(json.dumps(source), json.dumps(str(table)), 1))
    (table / "metadata/version-hint.text").write_text("1")
    return table


def time_pyiceberg_alter(warehouse: Path) -> float:
    """Runs in a separate process. Registering the table is not timed."""
    from pyiceberg.catalog.sql import SqlCatalog
    from pyiceberg.types import StringType

    catalog = SqlCatalog("default", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=str(warehouse))
    catalog.create_namespace("default")
    catalog.register_table("default.t", str(warehouse / "default/t/metadata/v1.metadata.json"))
    start = time.perf_counter()
    catalog.load_table("default.t").update_schema().add_column("added", StringType()).commit()
    return time.perf_counter() - start


class MetadataBenchmarks:
    def __init__(self, args: argparse.Namespace, temp_directory: Path) -> None:
        self.args = args
        self.temp_directory = temp_directory
        self.rng = random.Random(args.seed)
        self.warehouse = temp_directory / "warehouse"

    def run_firn(self, *arguments: object) -> Any:
        return run_process(self.args.firn, "--warehouse", self.warehouse, *arguments)

    def get_table_location(self, query: str) -> str:
        return str(workloads.load_queries(self.args, query)[0]["table"])

    def build_alter_runner(self, source: str, alter: Callable[[], float]) -> EngineRunner:
        def run_once(should_verify: bool) -> float:
            table = create_writable_copy(source, self.warehouse)
            seconds = alter()
            if should_verify:
                check_equal(read_column_names(table), [*read_column_names(Path(source)), "added"])
            return seconds

        return run_once

    def build_output_runner(self, text: str, expected_count: int, *arguments: object) -> EngineRunner:
        """Returns a runner of a command whose output must contain `text` exactly `expected_count` times."""

        def run_once(_: bool) -> float:
            result = self.run_firn(*arguments)
            check_equal(result.output.count(text), expected_count)
            return float(result.seconds)

        return run_once

    def alter_long_history(self) -> None:
        source = self.get_table_location("long-history")
        engines = {
            "firn": self.build_alter_runner(source, lambda: self.run_firn("sql", ADD_COLUMN_SQL).seconds),
            "pyiceberg": self.build_alter_runner(
                source, lambda: float(run_process(*PYICEBERG_COMMAND, self.warehouse, timeout=120).output)
            ),
        }
        print_report("alter-long-history", run_benchmark(engines, self.args.runs))

    def alter_by_files(self) -> None:
        """Compares ALTER on tables with the same schema and snapshots, but 1 and 100,000 data files."""
        large_table = self.get_table_location("plan-100k-files")
        metadata = read_latest_metadata(Path(large_table))
        small_table = TableWriter(self.temp_directory / "one-file")
        small_table.add_schema(fields := metadata["schemas"][0]["fields"])
        small_table.commit([small_table.write_parquet(fields, [[1]] * len(fields))])
        for _ in metadata["snapshots"][1:]:
            small_table.commit()
        small_table.close()
        sources = {"firn-1-file": str(small_table.root), "firn-all-files": large_table}
        engines = {
            name: self.build_alter_runner(source, lambda: self.run_firn("sql", ADD_COLUMN_SQL).seconds)
            for name, source in sources.items()
        }
        self.report_ratios("alter-by-files", engines)

    def history_commands(self) -> None:
        metadata = read_latest_metadata(create_writable_copy(self.get_table_location("long-history"), self.warehouse))
        schemas = len(metadata["schemas"])
        columns = metadata["last-column-id"]
        (queries := self.temp_directory / "queries.sql").write_text("SELECT event_id, sum(c2) FROM t GROUP BY event_id")
        engines = {
            "firn-open": self.build_output_runner("field ", columns, "schema", "t"),
            "firn-log": self.build_output_runner("used by", schemas, "log", "t"),
            "firn-diff": self.build_output_runner("add ", schemas - 1, "diff", "t", "0"),
            "firn-blame": self.build_output_runner(": add ", columns, "blame", "t"),
            "firn-plan": self.build_output_runner(
                "1 passes", 1, "plan", "ALTER TABLE t DROP COLUMN c3", "--queries", queries
            ),
        }
        self.report_ratios("history-commands", engines)

    def wide_schema(self) -> None:
        """Each step runs on the table that the previous step produced."""
        sizes = [int(size * self.args.scale) for size in (10_000, 100_000)]
        durations = [self.time_wide_steps(size) for size in sizes]
        for step in durations[0]:
            self.report_ratios(
                f"wide-{step}",
                results={
                    f"firn-{size}": step_seconds[step] for size, step_seconds in zip(sizes, durations, strict=True)
                },
            )

    def time_wide_steps(self, size: int) -> dict[str, float]:
        names = [f"c{self.rng.getrandbits(32):x}_{n}" for n in range(size)]
        shuffled = self.rng.sample(names, size)
        table = self.warehouse / "default/t"

        def format_columns(template: str, columns: list[str] = shuffled) -> str:
            return ", ".join(template.format(name, name.upper()) for name in columns)

        def run_script(command: str, text: str, expected: list[str]) -> float:
            (file := self.temp_directory / "script.sql").write_text(text)
            seconds = self.run_firn(*command.split(), file).seconds
            check_equal(read_column_names(table), expected)
            return float(seconds)

        shutil.rmtree(self.warehouse, ignore_errors=True)
        added = [f"new_{name}" for name in reversed(names)]
        renamed = [f"{name}_2" for name in names]
        add = f"ALTER TABLE t ADD COLUMNS ({format_columns('new_{0} STRING FIRST', names)})"
        return {
            "create": run_script("sql -f", f"CREATE TABLE t ({format_columns('{0} INT', names)})", names),
            "add": run_script("sql -f", add, added + names),
            "diff": self.build_output_runner("add ", size, "diff", "t")(True),
            "drop": run_script("sql -f", f"ALTER TABLE t DROP COLUMNS ({format_columns('new_{0}')})", names),
            "lookup": run_script("sql -f", f"ALTER TABLE t {format_columns('ALTER COLUMN {1} TYPE BIGINT')}", names),
            "apply": run_script(
                "apply", f"CREATE TABLE t ({format_columns('{0}_2 BIGINT RENAMED FROM {0}', names)})", renamed
            ),
            "blame": self.build_output_runner("rename ", size, "blame", "t")(True),
        }

    def in_list(self) -> None:
        """Prunes files by a long IN list. Every value except one lies between the bounds of two files."""
        sizes = [int(size * self.args.scale) for size in (10_000, 100_000)]
        table = TableWriter(self.temp_directory / "spaced")
        fields = [workloads.EVENT_ID]
        table.add_schema(fields)
        real_entry = table.write_parquet(fields, [[0]])
        file_count = sizes[0]

        def build_fake_entry(n: int) -> Any:
            lower, upper = (to_avro_map({1: serialize_bound("long", n * 1000 + end)}) for end in (0, 499))
            return real_entry | {"file_path": f"{table.root}/{n}.parquet", "lower_bounds": lower, "upper_bounds": upper}

        table.commit([real_entry, *map(build_fake_entry, range(1, file_count))])
        table.close()
        engines = {}
        for size in sizes:
            values = [
                0,
                *(self.rng.randrange(file_count) * 1000 + self.rng.randrange(500, 1000) for _ in range(size - 1)),
            ]
            file = self.temp_directory / f"in-{size}.sql"
            file.write_text(f"SELECT event_id FROM '{table.root}' WHERE event_id IN ({', '.join(map(str, values))})")
            engines[f"firn-{size}"] = self.build_output_runner(
                '{"event_id":0}', 1, "sql", "-f", file, "--format", "jsonl"
            )
        self.report_ratios("in-list", engines)

    def report_ratios(self, case: str, engines: dict[str, EngineRunner] | None = None, results: Any = None) -> None:
        """Prints the durations, and the ratio of each to the first."""
        results = results or run_benchmark(engines or {}, self.args.runs)
        first, *others = results.values()
        print_report(case, results, ", ".join(f"{seconds / first:.1f}x" for seconds in others) + " the first")


PYICEBERG_COMMAND = [sys.executable, Path(__file__).resolve(), "--pyiceberg"]
CASES = [
    MetadataBenchmarks.alter_long_history,
    MetadataBenchmarks.alter_by_files,
    MetadataBenchmarks.history_commands,
    MetadataBenchmarks.wide_schema,
    MetadataBenchmarks.in_list,
]


def main() -> None:
    if sys.argv[1:2] == ["--pyiceberg"]:
        print(time_pyiceberg_alter(Path(sys.argv[2])))
        return
    args = build_parser(__doc__).parse_args()
    args.dir.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        if args.only in case.__name__.replace("_", "-"):
            with tempfile.TemporaryDirectory(dir=args.dir) as temp_directory:
                case(MetadataBenchmarks(args, Path(temp_directory)))


if __name__ == "__main__":
    main()
