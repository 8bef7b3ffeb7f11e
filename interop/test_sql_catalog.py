"""The SQL catalog shared with PyIceberg, and catalogs named in configuration files."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from servers_support import check_alternating_writes, get_server_setting, select_ids


@pytest.fixture
def pyiceberg_catalog(tmp_path):
    """A catalog named `prod` that PyIceberg created, with one table."""
    catalog = SqlCatalog("prod", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=f"file://{tmp_path}/theirs")
    catalog.create_namespace("ns")
    catalog.create_table("ns.t", pa.schema({"id": pa.int64()})).append(pa.table({"id": [1]}))
    return catalog


def test_firn_and_pyiceberg_alternate_writes_on_sqlite(firn, tmp_path):
    firn = replace(firn, options=["--catalog", "sqlite:///catalog.db"])
    assert firn.sql("show tables") == []
    check_alternating_writes(
        firn, SqlCatalog("default", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=str(firn.warehouse))
    )


def test_firn_and_pyiceberg_alternate_writes_on_postgres(firn):
    uri = get_server_setting("POSTGRES").replace("postgresql:", "postgresql+pg8000:")
    check_alternating_writes(
        replace(firn, options=["--catalog", uri]), SqlCatalog("default", uri=uri, warehouse=str(firn.warehouse))
    )


def test_views_are_not_tables_and_an_old_database_is_not_migrated(firn, pyiceberg_catalog, tmp_path):
    firn = replace(firn, options=["--catalog", pyiceberg_catalog.properties["uri"], "--catalog-name", "prod"])
    with closing(sqlite3.connect(tmp_path / "catalog.db", isolation_level=None)) as database:
        database.execute("insert into iceberg_tables values ('prod', 'ns', 'v', 'view.json', null, 'VIEW')")
        assert len(firn.sql("show tables in ns")) == 1
        assert "already exists" in firn.expect_error("create table ns.v (id int)")

        database.execute("delete from iceberg_tables where iceberg_type = 'VIEW'")
        database.execute("alter table iceberg_tables drop column iceberg_type")
        firn.sql("create table ns.u as select * from ns.t; insert into ns.u values (2)")
        assert select_ids(firn, "ns.u") == [1, 2]
        assert len(database.execute("select * from iceberg_tables").description) == 5


def test_pyiceberg_config_defines_catalogs_but_not_the_default(firn, pyiceberg_catalog, tmp_path):
    uri = pyiceberg_catalog.properties["uri"]
    firn_with_env = replace(firn, env={"PYICEBERG_CATALOG__PROD__URI": uri, "FIRN_CATALOG": "prod"})
    assert select_ids(firn_with_env, "ns.t") == [1]

    (tmp_path / ".pyiceberg.yaml").write_text(f"default-catalog: prod\ncatalog:\n  prod:\n    uri: {uri}\n")
    assert select_ids(replace(firn, options=["--catalog", "prod"]), "ns.t") == [1]
    assert "the configured ones are prod" in replace(firn, options=["--catalog", "prd"]).expect_error("show tables")
    assert "no table" in replace(firn, env={"FIRN_WAREHOUSE": ""}).expect_error("select * from ns.t")


def test_warehouse_overrides_the_default_catalog(firn, pyiceberg_catalog, tmp_path):
    (tmp_path / ".config/firn").mkdir(parents=True)
    settings = (
        f"default-catalog: prod\ncatalog:\n  prod:\n    type: sql\n    uri: {pyiceberg_catalog.properties['uri']}\n"
    )
    (tmp_path / ".config/firn/config.yaml").write_text(settings)
    assert select_ids(replace(firn, env={"FIRN_WAREHOUSE": ""}), "ns.t") == [1]
    assert "no table" in firn.expect_error("select * from ns.t")


def test_help_shows_no_password(firn):
    firn = replace(firn, env={"FIRN_CATALOG": "postgresql://me:SECRET@127.0.0.1/db"})
    output = firn.run("--help").stdout
    assert b"FIRN_CATALOG" in output and b"SECRET" not in output
