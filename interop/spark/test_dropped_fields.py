"""Other engines read files in which Firn preserved dropped fields, before and after those are restored."""

import pytest
from pyiceberg.table import StaticTable


def assert_engines_read(firn, spark, duckdb_connection, name, expected):
    metadata = str(firn.metadata_file(name))
    tables = {
        "Spark": spark.table(name).toArrow(),
        "DuckDB": duckdb_connection.sql(f"from iceberg_scan('{metadata}')").to_arrow_table(),
        "PyIceberg": StaticTable.from_metadata(metadata).scan().to_arrow(),
    }
    for engine, table in tables.items():
        assert table.sort_by("id").to_pylist() == expected, engine


@pytest.mark.parametrize("version", [2, 3])
def test_engines_read_rewritten_files_with_dropped_fields(firn, spark, duckdb_connection, version):
    name = f"dropped_fields_v{version}"
    firn.sql(f"""
        create table {name} (id int, e string not null, s struct<a: int, b: int>, xs array<struct<a: int, b: int>>)
            tblproperties ('format-version'='{version}');
        insert into {name} values (1, 'x', {{'a': 1, 'b': 2}}, [{{'a': 3, 'b': 4}}]), (2, 'y', null, []);
        alter table {name} drop columns (e, s.b, xs.b);
        alter table {name} add column e int;
        update {name} set e = 9 where id = 1""")
    expected = [{"id": 1, "s": {"a": 1}, "xs": [{"a": 3}], "e": 9}, {"id": 2, "s": None, "xs": [], "e": None}]
    assert_engines_read(firn, spark, duckdb_connection, name, expected)

    firn.sql(f"alter table {name} restore column e field id 2 as old_e, restore column s.b, restore column xs.b")
    expected[0] |= {"old_e": "x", "s": {"a": 1, "b": 2}, "xs": [{"a": 3, "b": 4}]}
    expected[1] |= {"old_e": "y"}
    assert_engines_read(firn, spark, duckdb_connection, name, expected)
