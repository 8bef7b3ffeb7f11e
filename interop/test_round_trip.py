"""PyIceberg and DuckDB read tables that Firn wrote and evolved, and Firn reads and alters PyIceberg's tables."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable
from pyiceberg.transforms import BucketTransform, MonthTransform
from pyiceberg.types import DecimalType, DoubleType, LongType, StringType
from rows import assert_same_rows

EXAMPLE_SCRIPT = Path(__file__).parents[1] / "examples/user_events.sql"

EVOLUTION_SCRIPT = """
create table t (id int, price decimal(9,2), score float, kind string, gone string, at timestamp,
                user struct<name: string, age: int>, tags array<struct<k: string>>, m map<string, struct<v: int>>)
  partitioned by (bucket(4, id)) tblproperties ('format-version'='{version}');
insert into t values
  (1, 1.25, 0.5, 'click', 'old', '1969-12-31 23:59:59', named_struct('name', 'ann', 'age', 30),
   [named_struct('k', 'a')], map(['x'], [named_struct('v', 1)])),
  (2, -1.28, null, 'view', 'old', '2024-02-29 12:00:00', null, null, null);
alter table t alter column id type bigint;
alter table t alter column price type decimal(20,2);
alter table t alter column score type double;
alter table t alter column user.age type bigint;
alter table t rename column kind to action;
alter table t rename column user.name to nick;
alter table t drop column gone;
alter table t add columns (gone string, user.city string first, tags.element.n int, m.value.w string);
alter table t alter column action after id;
alter table t add partition field months(at);
insert into t (id, action, price, score, gone, at, user) values
  (5000000000, 'buy', 123456789012345678.90, 0.1, 'new', '2024-03-01 00:00:00',
   named_struct('city', 'Oslo', 'nick', 'bo', 'age', 5000000000));
"""

FILTERS = {
    "true": [1, 2, 5000000000],
    "id = 2": [2],
    "id > 3000000000": [5000000000],
    "id < 3000000000": [1, 2],
    "action = 'click'": [1],
    "price < 0.00": [2],
    "score > 0.25": [1],
    "gone is null": [1, 2],
    "gone = 'old'": [],
    "at < '1970-01-01T00:00:00'": [1],
    "at >= '2024-03-01T00:00:00'": [5000000000],
}

PARTITIONS = [
    ("boolean", "true", "false", "{}"),
    ("int", "-11", "7", "{}|bucket(3, {})|truncate(10, {})"),
    ("bigint", "-5000000000", "7", "{}|bucket(3, {})|truncate(10, {})"),
    ("decimal(9,2)", "-1.28", "14.20", "{}|bucket(3, {})|truncate(50, {})"),
    ("decimal(38,2)", "-1.28", "14.20", "{}|bucket(3, {})"),
    ("string", "'50% a/b #é'", "'iceberg'", "{}|bucket(3, {})|truncate(3, {})"),
    ("date", "'1969-12-31'", "'2017-11-16'", "{}|bucket(3, {})|years({})|months({})|days({})"),
    ("timestamp", "'1969-12-31T23:59:59.999999'", "'2017-11-16T22:31:08'", "{}|bucket(3, {})|days({})|hours({})"),
    ("timestamptz", "'1969-12-31T23:59:59+00:00'", "'2017-11-16T22:31:08+00:00'", "{}|years({})|months({})"),
]

# DuckDB 2.0 fails with an internal error when it truncates a decimal literal. Spark computes the same partitions as
# Firn.
DUCKDB_UNSUPPORTED = ("decimal(9,2)", "truncate(50, {})")


def scan_with_pyiceberg(firn, table, where="true"):
    return StaticTable.from_metadata(str(firn.metadata_file(table))).scan(where).to_arrow()


def scan_with_duckdb(duckdb_connection, firn, table, where="true"):
    where = where.replace("at ", '"at" ')
    return duckdb_connection.sql(
        f"select * from iceberg_scan('{firn.directory(table)}') where {where}"
    ).to_arrow_table()


def test_example_table_reads_the_same_in_pyiceberg_and_duckdb(firn, duckdb_connection):
    firn.run("sql", "-f", EXAMPLE_SCRIPT)
    for where in ("true", "user_id > 2147483647", "device_type is null"):
        actual = firn.scan("user_events", "--where", where)
        assert actual.num_rows > 0
        assert_same_rows(actual, scan_with_pyiceberg(firn, "user_events", where), where)
        assert_same_rows(actual, scan_with_duckdb(duckdb_connection, firn, "user_events", where), where)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_evolved_table_filters_the_same_everywhere(firn, duckdb_connection, version):
    firn.sql(EVOLUTION_SCRIPT.format(version=version))
    for where, ids in FILTERS.items():
        actual = firn.scan("t", "--where", where)
        assert sorted(actual["id"].to_pylist()) == ids, where
        assert_same_rows(actual, scan_with_duckdb(duckdb_connection, firn, "t", where), where)
        expected_rows = scan_with_pyiceberg(firn, "t", where)
        # PyIceberg 0.12 turns a null list or map of evolved structs into an empty one.
        assert_same_rows(actual.drop(["tags", "m"]), expected_rows.drop(["tags", "m"]), where)


@pytest.mark.parametrize(("type_", "first", "second", "transforms"), PARTITIONS, ids=[p[0] for p in PARTITIONS])
def test_other_engines_prune_firn_partitions_correctly(firn, duckdb_connection, type_, first, second, transforms):
    for n, transform in enumerate(transforms.split("|")):
        firn.sql(f"""create table t{n} (id int, c {type_}) partitioned by ({transform.format("c")});
                     insert into t{n} values (1, {first}), (2, {second}), (3, null)""")
        for where, expected_id in ((f"c = {first}", 1), (f"c = {second}", 2), ("c is null", 3)):
            assert scan_with_pyiceberg(firn, f"t{n}", where)["id"].to_pylist() == [expected_id], (transform, where)
            if expected_id == 3 or (type_, transform) != DUCKDB_UNSUPPORTED:
                assert scan_with_duckdb(duckdb_connection, firn, f"t{n}", where)["id"].to_pylist() == [expected_id], (
                    transform,
                    where,
                )


def test_firn_reads_and_alters_what_pyiceberg_wrote_and_evolved(firn, tmp_path):
    uri = f"sqlite:///{tmp_path}/catalog.db"
    catalog = SqlCatalog("default", uri=uri, warehouse=f"file://{firn.warehouse}")
    catalog.create_namespace("shop")
    first = pa.table(
        {
            "id": pa.array([1, 2], pa.int32()),
            "price": pa.array([Decimal("1.25"), None], pa.decimal128(9, 2)),
            "score": pa.array([0.5, float("nan")], pa.float32()),
            "day": [date(1969, 12, 31), date(2024, 2, 29)],
            "at": [datetime(2024, 1, 1), None],
            "note": ["old", "old"],
            "buyer": [{"name": "ann"}, None],
        }
    )
    table = catalog.create_table("shop.orders", first.schema)
    table.append(first)
    first_snapshot_id = table.current_snapshot().snapshot_id
    with table.update_schema() as update:
        update.update_column("id", LongType()).update_column("score", DoubleType())
        update.update_column("price", DecimalType(20, 2))
        update.delete_column("note").rename_column("buyer.name", "nick").add_column(("buyer", "city"), StringType())
        update.move_first("day")
    with table.update_schema() as update:
        update.add_column("note", StringType())
    with table.update_spec() as update:
        update.add_field("day", MonthTransform()).add_field("id", BucketTransform(4))
    row = {"id": 5000000000, "day": date(2024, 3, 1), "note": "new", "buyer": {"nick": "bo", "city": "Oslo"}}
    table.append(pa.Table.from_pylist([row], table.schema().as_arrow()))

    firn.options = ["--catalog", uri]
    for where in ("true", "id = 5000000000", "id < 3000000000", "note is null", "day < '1970-01-01'", "price > 1.00"):
        actual = firn.scan("shop.orders", "--where", where)
        assert actual.num_rows > 0
        assert_same_rows(actual, table.scan(where).to_arrow(), where)
    assert_same_rows(firn.scan("shop.orders", "--at", first_snapshot_id), first)

    firn.sql("""alter table shop.orders rename column price to total, add column buyer.vip boolean, drop column at;
                insert into shop.orders (id, total, day) values (7, 9.99, '2024-03-02')""")
    table.refresh()
    assert table.schema().find_field("total").field_id == 2
    assert table.scan("total > 9.00").to_arrow()["id"].to_pylist() == [7]
    assert_same_rows(firn.scan("shop.orders"), table.scan().to_arrow())
