"""DuckDB and ClickHouse read the version 3 types that Firn writes. Neither supports all of them."""

import json
import math
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

EVENTS = [
    '{"id": 9007199254740993, "kind": "view", "price": 19.99, "tags": ["a", null], "user": {"name": "Ann"}}',
    '{"id": 2, "kind": "buy", "price": 5.5, "tags": [], "user": {"name": null}}',
    '{"id": "n/a", "Kind": true, "user": 7, "": 12345678901234567890.123}',
    '[1, {"id": 4}]',
]
GEOMETRIES = [
    "POINT (1.5 -2)",
    "POINT ZM (1 2 3 4)",
    "LINESTRING M (0 0 1, 5 5 2)",
    "MULTIPOLYGON (((10 10, 14 10, 14 14, 10 10)))",
    "GEOMETRYCOLLECTION (POINT (1 2), LINESTRING EMPTY)",
    "POLYGON EMPTY",
]
TIMES = {"1969-12-31 23:59:59.999999999": -1, "2024-03-01 09:30:00.000000001": 1_709_285_400_000_000_001}


def create_table(firn, column_type, *files, clause=""):
    """Creates table `t (id, c)` with one data file per list of values, and a last file with a null."""
    ids = iter(range(100))
    inserts = [", ".join(f"({next(ids)}, '{value}')" for value in values) for values in files]
    statements = [f"insert into t values {rows}" for rows in [*inserts, "(100, null)"]]
    firn.sql(";".join([f"create table t (id int, c {column_type}) {clause}", *statements]))
    return f"iceberg_scan('{firn.directory('t')}')"


def parse_exact_json(text):
    return json.loads(text, parse_float=Decimal)


def query_clickhouse(firn, query):
    import chdb

    table = f"icebergLocal('{firn.directory('t')}')"
    text = chdb.query(f"{query.format(t=table)} settings allow_experimental_geo_types_in_iceberg = 1", "JSONCompact")
    return json.loads(text.bytes())["data"]


@pytest.mark.parametrize("shredded", [True, False])
def test_duckdb_reads_variants(firn, duckdb_connection, shredded):
    clause = f"tblproperties ('write.parquet.shred-variants' = '{shredded}')"
    table = create_table(firn, "variant", EVENTS[:2], EVENTS, EVENTS[2:3], clause=clause)
    rows = duckdb_connection.sql(f"select c::json::varchar from {table} where id < 100 order by id").fetchall()
    assert [parse_exact_json(text) for (text,) in rows] == [
        parse_exact_json(text) for text in [*EVENTS[:2], *EVENTS, EVENTS[2]]
    ]
    assert duckdb_connection.sql(f"select id from {table} where c.kind::varchar = 'buy' order by id").fetchall() == [
        (1,),
        (3,),
    ]
    assert duckdb_connection.sql(f"select id from {table} where c is null").fetchall() == [(100,)]
    schemas = [str(pq.ParquetFile(file).schema) for file in firn.directory("t").rglob("*.parquet")]
    assert all("Variant" in schema for schema in schemas)
    assert any("typed_value" in schema for schema in schemas) == shredded


def test_duckdb_reads_geometries(firn, duckdb_connection):
    table = create_table(firn, "geometry", GEOMETRIES[:3], GEOMETRIES[3:])
    rows = duckdb_connection.sql(f"select st_astext(c) from {table} order by id").fetchall()
    assert [text for (text,) in rows] == [*GEOMETRIES, None]
    predicate = "st_intersects_extent(c, 'POINT (12 11)'::geometry)"
    assert duckdb_connection.sql(f"select id from {table} where {predicate}").fetchall() == [(3,)]


def test_duckdb_reads_nanoseconds(firn, duckdb_connection):
    table = create_table(firn, "timestamp_ns", *([text] for text in TIMES))
    assert duckdb_connection.sql(f"select epoch_ns(c) from {table} order by id").fetchall() == [
        (n,) for n in [*TIMES.values(), None]
    ]
    for index, text in enumerate(TIMES):
        assert duckdb_connection.sql(f"select id from {table} where c = '{text}'::timestamp_ns").fetchall() == [
            (index,)
        ]


def test_clickhouse_reads_geographies(firn):
    geographies = ["POINT(179.5 -17)", "LINESTRING(170 1,-170 2)", "POLYGON((0 0,4 0,4 4,0 0))"]
    create_table(firn, "geography", geographies)
    assert query_clickhouse(firn, "select wkt(c) from {t} where id < 100 order by id") == [[wkt] for wkt in geographies]


def test_clickhouse_reads_nanoseconds_with_a_zone(firn):
    create_table(firn, "timestamptz_ns", [f"{text}Z" for text in TIMES])
    rows = query_clickhouse(firn, "select toString(toUnixTimestamp64Nano(c)) from {t} order by id")
    assert rows == [*([str(nanos)] for nanos in TIMES.values()), [None]]


def test_parquet_files_have_geo_types_and_statistics(firn):
    firn.sql("create table t (g geography, p geometry('EPSG:3857'))")
    firn.sql("insert into t values ('LINESTRING (120 50, -120 50)', 'LINESTRING (120 50, -120 50)')")
    (file,) = map(pq.ParquetFile, firn.directory("t").rglob("*.parquet"))
    types = [str(column.logical_type) for column in file.schema]
    assert types == ["Geography(crs=, algorithm=spherical)", "Geometry(crs=EPSG:3857)"]
    geography_stats, geometry_stats = (file.metadata.row_group(0).column(index).geo_statistics for index in range(2))
    max_latitude = math.degrees(math.atan(math.tan(math.radians(50)) / math.cos(math.radians(60))))
    assert (geography_stats.xmin, geography_stats.xmax, geography_stats.ymin, geography_stats.ymax) == (
        120,
        -120,
        50,
        pytest.approx(max_latitude),
    )
    assert (geometry_stats.xmin, geometry_stats.xmax, geometry_stats.ymin, geometry_stats.ymax) == (-120, 120, 50, 50)


@pytest.mark.parametrize(
    ("column_type", "values", "where"),
    [
        ("variant", ['{"a": 1}', '{"a": 2}'], "c:a::int = 2"),
        ("geometry", ["POINT (0 0)", "POINT (5 5)"], "ST_Within(c, ST_MakeEnvelope(4, 4, 6, 6))"),
        ("geography", ["POINT (0 0)", "POINT (180 5)"], "ST_DWithin(c, ST_Point(-179.99, 5), 2000)"),
        ("timestamp_ns", list(TIMES), "c > '2024-03-01 09:30:00'"),
    ],
)
def test_scan_reports_the_files_that_it_skips(firn, column_type, values, where):
    create_table(firn, column_type, values[:1], values[1:])
    assert firn.scan("t", "--columns", "id", "--where", where).to_pylist() == [{"id": 1}]
    totals = json.loads(firn.run("scan", "t", "--where", where, "--explain", "--format", "jsonl").stdout)
    assert (totals["files_read"], totals["files_skipped"]) == (1, 2)
