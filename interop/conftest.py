"""Fixtures for the interoperability tests. `FIRN` is the path of the executable."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

Row = dict[str, Any]


@dataclass
class Firn:
    """Runs the `firn` command on one warehouse. `options` precede each subcommand."""

    binary: Path
    warehouse: Path
    options: list[str] = field(default_factory=list)
    env: Mapping[str, str] = field(default_factory=dict)

    def run(self, *args: object, check: bool = True, stdin: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
        # The developer's own catalogs and cloud credentials must not reach a test.
        inherited = {k: v for k, v in os.environ.items() if k in ("PATH", "TMPDIR", "SYSTEMROOT")}
        home = self.warehouse.parent
        result = subprocess.run(
            [str(self.binary), *self.options, *map(str, args)],
            env={**inherited, "HOME": str(home), "FIRN_WAREHOUSE": str(self.warehouse), **self.env},
            input=stdin or b"",
            capture_output=True,
            cwd=home,
            timeout=300,
            check=False,
        )
        assert not check or result.returncode == 0, f"firn {args} exited {result.returncode}: {result.stderr.decode()}"
        return result

    def sql(self, statements: str) -> list[Row]:
        """Runs statements and returns their rows. Fractional numbers are parsed as Decimal."""
        lines = self.run("sql", "--format", "jsonl", stdin=statements.encode()).stdout.splitlines()
        return [json.loads(line, parse_float=Decimal) for line in lines]

    def expect_error(self, statements: str) -> str:
        """Runs statements that must fail and returns the error message."""
        result = self.run("sql", stdin=statements.encode(), check=False)
        assert result.returncode == 1, f"exit {result.returncode} for {statements}"
        return result.stderr.decode()

    def scan(self, table: object, *args: object) -> pa.Table:
        return pa.ipc.open_stream(self.run("scan", table, *args, "--format", "arrow").stdout).read_all()

    def directory(self, table: str, namespace: str = "default") -> Path:
        return self.warehouse / namespace / table

    def metadata_file(self, table: str, namespace: str = "default") -> Path:
        """The newest metadata file of a table in the directory catalog."""
        versions = self.directory(table, namespace).glob("metadata/v*.metadata.json")
        return max(versions, key=lambda path: int(path.name[1:].split(".")[0]))

    def metadata(self, table: str, namespace: str = "default") -> Any:
        return json.loads(self.metadata_file(table, namespace).read_bytes())


@pytest.fixture(scope="session")
def firn_binary() -> Path:
    path = Path(os.environ.get("FIRN", Path(__file__).parents[1] / "target/debug/firn")).resolve()
    assert path.is_file(), f"{path} is missing: build it with cargo, or set FIRN"
    return path


@pytest.fixture
def firn(firn_binary: Path, tmp_path: Path) -> Firn:
    return Firn(firn_binary, tmp_path / "warehouse")


@pytest.fixture
def duckdb_connection() -> Iterator[Any]:
    """A DuckDB connection in UTC with the iceberg extension from PyPI."""
    import duckdb
    from duckdb_extensions import import_extension

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        for extension in ("avro", "iceberg"):
            import_extension(extension, con=connection)
            connection.load_extension(extension)
        connection.execute("set timezone = 'UTC'")
        yield connection
