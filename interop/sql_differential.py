#!/usr/bin/env python3
"""Runs generated statements in Firn and in DuckDB, and prints each one on which they disagree."""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
from sql_generator import COLUMNS, TABLES, Generator, Statement

Rows = list[list[Any]]

# The statements that share one seed, and so one set of tables.
BATCH_SIZE = 100
# Prints one row with this key, and so separates the results of a script.
SEPARATOR, SEPARATOR_KEY = "show current namespace", "namespace"
# The errors that docs/sql.md describes. Any other is a finding.
REFUSALS = [
    "a subquery that uses the outer row cannot have",
    "a subquery that stands for one value matched",
    "returned more than one row",
    "overflow",
    "out of range for",
]
DUCKDB_SETTINGS = {"integer_division": "true", "default_null_order": "nulls_last_on_asc_first_on_desc", "threads": "1"}


@dataclass(frozen=True)
class Outcome:
    seed: int
    sql: str
    # "equal", "refused", "wrong" or "error"
    verdict: str
    detail: str = ""

    @property
    def is_finding(self) -> bool:
        return self.verdict in ("wrong", "error")


def compare_batch(binary: Path, seed: int) -> Iterator[Outcome]:
    """Yields BATCH_SIZE outcomes. A statement that DuckDB cannot run is replaced with another."""
    generator = Generator(seed)
    firn_setup, duckdb_setup = create_setup_scripts(generator)
    cases: list[tuple[Statement, Rows]] = []
    with duckdb.connect() as connection:
        for name, value in DUCKDB_SETTINGS.items():
            connection.execute(f"set {name} = '{value}'")
        # Its optimizer loses rows, as in `date_trunc('minute', a_date) = a_timestamp`.
        connection.execute("pragma disable_optimizer")
        connection.execute(duckdb_setup)
        while len(cases) < BATCH_SIZE:
            statement = generator.generate_statement()
            if (expected := run_duckdb(connection, statement)) is not None:
                cases.append((statement, expected))
    with tempfile.TemporaryDirectory() as warehouse:
        setup = run_script(binary, warehouse, firn_setup)
        if setup.returncode != 0:
            raise RuntimeError(f"cannot create the tables of seed {seed}: {setup.stderr}")
        results = run_firn(binary, warehouse, [statement for statement, _ in cases])
        for (statement, expected), actual in zip(cases, results, strict=True):
            yield Outcome(seed, statement.sql, *judge_result(actual, expected, statement.is_ordered))


def create_setup_scripts(generator: Generator) -> tuple[str, str]:
    columns = ", ".join(f"{name} {sql_type}" for name, _, sql_type in COLUMNS)
    firn_script, duckdb_script = "", ""
    for table, clauses in TABLES.items():
        create = f"create table {table} (id int not null, {columns}, r struct(a int))"
        rows = generator.generate_rows()
        files = [part for part in (rows[:3], rows[3:]) if part]
        inserts = "".join(f"insert into {table} values {', '.join(part)};\n" for part in files)
        firn_script += f"{create} {clauses};\n{inserts}alter table {table} create branch initial;\n"
        duckdb_script += f"{create};\n{inserts}"
    return firn_script, duckdb_script


def run_duckdb(connection: Any, statement: Statement) -> Rows | None:
    sql = re.sub(r"/\*duckdb:(.*?)\*/", r"\1", statement.sql)
    connection.begin()
    try:
        connection.execute(sql)
        if statement.target:
            connection.execute(select_all(statement.target))
        rows = [list(row) for row in connection.fetchall()]
        # The engines write years outside 1 to 9999 differently.
        return None if re.search(r"\d{5}-\d\d-\d\d|\(BC\)", repr(rows)) else rows
    except duckdb.Error:
        return None
    finally:
        connection.rollback()


def select_all(table: str) -> str:
    return f"select * exclude (r), r.a from {table}"


def run_script(binary: Path, warehouse: str, script: str) -> subprocess.CompletedProcess[str]:
    command = [str(binary), "sql", "--format", "jsonl"]
    environment = {"HOME": warehouse, "FIRN_WAREHOUSE": warehouse}
    return subprocess.run(command, input=script, env=environment, capture_output=True, text=True, timeout=1800)


def run_firn(binary: Path, warehouse: str, statements: list[Statement]) -> Iterator[Rows | str]:
    """Yields each statement's rows or error. An error ends `firn sql`, so the rest run in a new process."""
    while statements:
        script = ""
        for statement in statements:
            script += f"{statement.sql};\n"
            if table := statement.target:
                script += f"{select_all(table)};\ncall system.set_current_snapshot('{table}', ref => 'initial');\n"
            script += f"{SEPARATOR};\n"
        process = run_script(binary, warehouse, script)
        rows: Rows = []
        for line in process.stdout.splitlines():
            row = json.loads(line, parse_float=Decimal)
            if SEPARATOR_KEY in row:
                yield rows
                rows = []
                statements = statements[1:]
            elif "c0" in row or "id" in row:
                rows.append(list(row.values()))
        if statements:
            message = re.search(r"^(error|thread).*", process.stderr, re.MULTILINE | re.DOTALL)
            yield message[0] if message else f"exit status {process.returncode}: {process.stderr}"
            statements = statements[1:]


def judge_result(actual: Rows | str, expected: Rows, is_ordered: bool) -> tuple[str, str]:
    if isinstance(actual, str):
        refusal = next((text for text in REFUSALS if text in actual.partition("\n")[0]), None)
        return ("refused", refusal) if refusal else ("error", re.split(r"\n *-->", actual)[0][:600])
    actual, expected = ([[normalize_value(value) for value in row] for row in rows] for rows in (actual, expected))
    if not is_ordered:
        actual, expected = (sorted(rows, key=lambda row: list(map(get_sort_key, row))) for rows in (actual, expected))
    if len(actual) == len(expected) and all(map(is_equal, chain(*actual), chain(*expected), strict=True)):
        return "equal", ""
    only_firn = [row for row in actual if row not in expected]
    only_duckdb = [row for row in expected if row not in actual]
    return "wrong", f"Firn has {len(actual)} rows, {only_firn[:3]}; DuckDB has {len(expected)}, {only_duckdb[:3]}"


def normalize_value(value: Any) -> Any:
    """Gives both engines' values one form. A date equals the timestamp of its midnight."""
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d(T[\d:.]+)?", value):
        return datetime.fromisoformat(value).isoformat()
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat()).isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def get_sort_key(value: Any) -> tuple[float, str]:
    return (float(value), "") if isinstance(value, int | float | Decimal) else (math.inf, repr(value))


def is_equal(actual: Any, expected: Any) -> bool:
    # DuckDB computes a quotient as a double, where Firn rounds to at least six fractional digits.
    if isinstance(expected, float) and isinstance(actual, int | Decimal):
        return math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-6)
    return bool(actual == expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the firn command")
    parser.add_argument("--statements", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0, help=f"the first seed; each gives {BATCH_SIZE} statements")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + math.ceil(options.statements / BATCH_SIZE)):
        for outcome in compare_batch(options.binary.resolve(), seed):
            counts[f"refused ({outcome.detail})" if outcome.verdict == "refused" else outcome.verdict] += 1
            if outcome.is_finding:
                print(f"{outcome.verdict}, seed {seed}: {outcome.detail}\n    {outcome.sql};", flush=True)
        print(f"seed {seed}: {dict(counts)}", file=sys.stderr)
    return 1 if counts["wrong"] or counts["error"] else 0


if __name__ == "__main__":
    sys.exit(main())
