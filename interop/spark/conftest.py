"""One local Spark session, whose Hadoop catalog is Firn's directory catalog."""

import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest
from rows import assert_same_rows


class SharedTable:
    """A table that both engines use. After each step they must read the same rows."""

    def __init__(self, firn: Any, spark: Any, name: str) -> None:
        self.firn = firn
        self.spark = spark
        self.name = name

    def run_spark(self, statement: str) -> list[tuple[Any, ...]]:
        """Runs a statement in which `{t}` is a placeholder for the table name, and returns its rows."""
        return [tuple(row) for row in self.spark.sql(statement.replace("{t}", self.name)).collect()]

    def run_firn(self, statement: str) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.firn.sql(statement.replace("{t}", self.name))]

    def apply_with_spark(self, *statements: str) -> pa.Table:
        for statement in statements:
            self.run_spark(statement)
        return self.compare_scans()

    def apply_with_firn(self, *statements: str) -> pa.Table:
        for statement in statements:
            self.run_firn(statement)
        return self.compare_scans()

    def compare_scans(self, where: str = "true", at: str | int | None = None, columns: str = "*") -> pa.Table:
        version = f"version as of {at!r}" if at else ""
        spark_rows = self.spark.sql(f"select {columns} from {self.name} {version} where {where}").toArrow()
        selection = [] if columns == "*" else ["--columns", columns]
        firn_rows = self.firn.scan(self.name, "--where", where, *(["--at", at] if at else []), *selection)
        assert_same_rows(firn_rows, spark_rows, f"{self.name} {version} where {where}")
        return firn_rows

    def compare_all_snapshots(self, columns: str = "*") -> None:
        snapshots = self.firn.metadata(self.name)["snapshots"]
        assert len(snapshots) > 1
        for snapshot in snapshots:
            self.compare_scans(at=snapshot["snapshot-id"], columns=columns)
        self.firn.run("check", self.name, "--deep")

    def compare_ids(self, where: str = "true") -> list[int]:
        return sorted(self.compare_scans(where)["id"].to_pylist())

    def scan_ids(self, where: str = "true") -> list[int]:
        """Returns the matching IDs in Firn only, and asserts that `firn scan` and `firn sql` agree."""
        scanned = sorted(self.firn.scan(self.name, "--where", where, "--columns", "id")["id"].to_pylist())
        assert [id_ for (id_,) in self.run_firn(f"select id from {{t}} where {where} order by id")] == scanned
        return scanned


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Parametrizes a test marked `sample` with a sample of its cases, or with all if FIRN_SPARK_MATRIX=all."""
    if marker := metafunc.definition.get_closest_marker("sample"):
        (cases,) = marker.args
        names = list(cases)
        if os.environ.get("FIRN_SPARK_MATRIX") != "all":
            always = marker.kwargs.get("always", [])
            others = [name for name in names if name not in always]
            names = always + random.Random(0).sample(others, marker.kwargs["count"])
        metafunc.parametrize("case", [cases[name] for name in names], ids=names)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "sample(cases, always, count): the cases in `always`, and `count` seeded others")


@pytest.fixture(scope="session")
def shared_warehouse(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("spark") / "warehouse"


@pytest.fixture(scope="session")
def spark(shared_warehouse: Path) -> Iterator[Any]:
    jar = os.environ.get("ICEBERG_SPARK_JAR")
    if not jar:
        pytest.skip("needs Spark: set ICEBERG_SPARK_JAR to Iceberg's Spark runtime")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    if java := os.environ.get("SPARK_JAVA_HOME"):
        os.environ["JAVA_HOME"] = java
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": jar,
        "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.geospatial.enabled": "true",
        "spark.sql.warehouse.dir": str(shared_warehouse.parent / "unused"),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.defaultCatalog": "lake",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": str(shared_warehouse),
        "spark.sql.catalog.lake.default-namespace": "default",
        "spark.sql.catalog.lake.cache-enabled": "false",
    }
    session = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def firn(firn: Any, shared_warehouse: Path) -> Any:
    firn.warehouse = shared_warehouse
    return firn


@pytest.fixture
def table(firn: Any, spark: Any, request: pytest.FixtureRequest) -> SharedTable:
    return SharedTable(firn, spark, "t_" + "".join(c if c.isalnum() else "_" for c in request.node.name).lower()[-80:])
