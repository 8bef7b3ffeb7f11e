"""Shared benchmark code: command-line options, timing, interleaved runs and result reporting."""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 40
# An engine whose first run exceeds this duration is run only once.
SLOW_RUN_SECONDS = 3

# Runs one engine once and returns the elapsed seconds. The argument is True on the first run, which verifies the
# result.
EngineRunner = Callable[[bool], float]
# The median duration in seconds, or the reason why the engine has none.
Measurement = float | str


class WrongResultError(Exception):
    """An engine returned an incorrect result."""


def check_equal(actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongResultError(f"expected {expected}, got {actual}")


def build_parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser of `DIR [--firn PATH] [--seed N] [--scale X] [--runs N] [--only TEXT]`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("dir", type=lambda text: Path(text).resolve(), help="the directory for tables and files")
    default = Path(__file__).parents[1] / "target/release/firn"
    parser.add_argument("--firn", type=lambda text: Path(text).resolve(), default=default, help="a release build")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the default size")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="run only the cases whose name contains this text")
    return parser


def connect_duckdb(*extensions: str) -> Any:
    """Connects to DuckDB and loads Iceberg and `extensions` from their Python packages, without any download."""
    import duckdb
    from duckdb_extensions import import_extension

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for extension in ("avro", "iceberg", *extensions):
        import_extension(extension, con=connection)
        connection.load_extension(extension)
    connection.execute("set enable_progress_bar = false")
    return connection


@dataclass
class ProcessResult:
    seconds: float
    output: str


def run_process(*command: object, timeout: float = TIMEOUT_SECONDS, **settings: Any) -> ProcessResult:
    """Runs and times a process, and raises if it fails."""
    arguments = [str(argument) for argument in command]
    start = time.perf_counter()
    result = subprocess.run(arguments, check=True, capture_output=True, text=True, timeout=timeout, **settings)
    return ProcessResult(time.perf_counter() - start, result.stdout)


def measure_peak_mb(*command: object, timeout: float = 600) -> float:
    """Returns a process's peak RSS. Uses GNU time, because a child of Python inherits Python's peak."""
    with tempfile.NamedTemporaryFile("r") as report_file:
        run_process("time", "--format", "%M", "--output", report_file.name, *command, timeout=timeout)
        return int(report_file.read()) * 1024 / 1e6


def generate_tpch_table(name: str, scale: float, directory: Path) -> Path:
    """Writes one table of TPC-H as a Parquet file."""
    tool = Path(sys.executable).with_name("tpchgen-cli")
    run_process(tool, "parquet", "--scale-factor", scale, "--tables", name, "--output-dir", directory, timeout=600)
    return directory / f"{name}.parquet"


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def run_benchmark(engines: Mapping[str, EngineRunner], runs: int) -> dict[str, Measurement]:
    """Interleaves the runs of `engines`. A peer's failure is recorded; that of an engine named `firn...` is raised."""
    durations: dict[str, list[float]] = {name: [] for name in engines}
    failures: dict[str, str] = {}
    for run_index in range(runs):
        for name, run_once in engines.items():
            if name in failures or (run_index and durations[name][0] > SLOW_RUN_SECONDS):
                continue
            try:
                durations[name].append(run_once(run_index == 0))
            except (subprocess.SubprocessError, WrongResultError) as error:
                if is_firn(name):
                    error.add_note(str(getattr(error, "stderr", "")))
                    raise
                if isinstance(error, subprocess.TimeoutExpired):
                    failures[name] = f"over {error.timeout:g}"
                else:
                    failures[name] = "wrong" if isinstance(error, WrongResultError) else "error"
    return {name: failures.get(name) or statistics.median(durations[name]) for name in engines}


def is_firn(name: str) -> bool:
    return name.startswith("firn")


def print_report(case_name: str, results: Mapping[str, Measurement], note: str = "") -> None:
    """Prints each engine's duration, and Firn's speedup over the fastest peer."""
    peer_seconds = min(
        (seconds for name, seconds in results.items() if not is_firn(name) and isinstance(seconds, float)),
        default=math.nan,
    )
    cells = []
    for name, result in results.items():
        if isinstance(result, str):
            cells.append(f"{name} {result}")
        else:
            speedup = f" ({peer_seconds / result:.2f}x)" if is_firn(name) and not math.isnan(peer_seconds) else ""
            cells.append(f"{name} {result:.3f}{speedup}")
    print(f"{case_name:24}", " | ".join([*cells, note] if note else cells), flush=True)
