"""Spark and Firn alternately write one table, and must read the same rows at every snapshot."""

import contextlib
import json
import struct
from datetime import datetime
from decimal import Decimal

import pytest
from py4j.protocol import Py4JJavaError


@pytest.mark.parametrize(
    ("version", "mode"),
    [(1, "copy-on-write"), (2, "copy-on-write"), (2, "merge-on-read"), (3, "copy-on-write"), (3, "merge-on-read")],
)
def test_spark_creates_firn_alters_spark_inserts_firn_deletes(table, version, mode):
    table.apply_with_spark(
        f"""create table {{t}} (id int, kind string, gone string, price decimal(9,2), score float,
              s struct<a: int, b: string>, xs array<struct<k: int>>, m map<string, struct<v: float>>)
            partitioned by (bucket(2, id))
            tblproperties ('format-version'='{version}', 'write.delete.mode'='{mode}', 'write.update.mode'='{mode}')""",
        """insert into {t} select id, concat('k', id % 3), 'old', id / 4, id / 2,
             if(id = 3, null, struct(id, 'b')), if(id = 4, null, array(struct(id), null)), map('m', struct(id / 8))
           from range(12)""",
    )
    table.apply_with_firn(
        """alter table {t} alter column id type bigint, alter column price type decimal(20,2),
             alter column score type double, rename column kind to action, drop column gone""",
        """alter table {t} add column gone int, add column s.c string after a, drop column s.b,
             alter column s.a type bigint, rename column xs.element.k to key, add column xs.element.n string,
             alter column m.value.v type double, alter column action first""",
        "alter table {t} add partition field truncate(2, action)",
    )
    table.apply_with_spark(
        """insert into {t} select concat('k', id % 2), id + 5000000000, 123456789012.25, 0.1,
             struct(id, 'c'), array(struct(1, 'n')), null, 7 from range(6)"""
    )
    table.apply_with_firn("delete from {t} where id in (1, 2, 5000000001)")
    table.apply_with_spark("delete from {t} where id in (3, 5000000003)")
    table.apply_with_firn("delete from {t} where id = 5", "update {t} set gone = 8 where id in (6, 7, 5000000004)")
    table.apply_with_spark("update {t} set action = 'z' where id = 7")
    table.apply_with_firn("insert into {t} (id, action) values (-1, 'k1')")
    remaining_ids = [-1, 0, 4, 6, 7, 8, 9, 10, 11, 5000000000, 5000000002, 5000000004, 5000000005]
    assert table.compare_ids() == remaining_ids
    assert table.compare_ids("gone = 8") == [6, 7, 5000000004]
    for where in ("id = 4", "id > 3000000000", "action = 'k1'", "s.c is null", "price > 2.00", "score < 1"):
        assert table.compare_ids(where)
    table.compare_all_snapshots()

    table.firn.run("compact", table.name)
    assert table.compare_ids() == remaining_ids
    table.spark.sql(f"call system.rewrite_manifests('{table.name}')")
    table.apply_with_firn("delete from {t} where id = 0")
    table.spark.sql(f"call system.rewrite_data_files(table => '{table.name}', options => map('rewrite-all', 'true'))")
    assert table.compare_ids() == [id_ for id_ in remaining_ids if id_]


TYPES = {
    "boolean": ("true", "false", []),
    "int": ("-11", "2147483647", ["bucket(5, c)", "truncate(10, c)"]),
    "bigint": ("-5000000000", "7", ["bucket(5, c)", "truncate(10, c)"]),
    "float": ("-1.5", "cast('NaN' as float)", []),
    "double": ("0.1", "cast('Infinity' as double)", []),
    "decimal(9,2)": ("-1.28", "14.20", ["bucket(5, c)", "truncate(50, c)"]),
    "decimal(18,2)": ("-1.28", "1234567890123456.78", ["bucket(5, c)"]),
    "decimal(38,10)": ("-1.28", "1234567890123456789012345678.0123456789", ["bucket(5, c)"]),
    "string": ("'50% a/b #é'", "'😎 and more than sixteen characters'", ["bucket(5, c)", "truncate(1, c)"]),
    "binary": ("X'00FF'", "X'80'", ["bucket(5, c)", "truncate(1, c)"]),
    "date": ("date '1969-12-31'", "date '2017-11-16'", ["bucket(5, c)", "years(c)", "months(c)", "days(c)"]),
    "timestamp_ntz": (
        "timestamp_ntz '1969-12-31 23:59:59.999999'",
        "timestamp_ntz '2017-11-16 22:31:08'",
        ["bucket(5, c)", "years(c)", "months(c)", "days(c)", "hours(c)"],
    ),
    "timestamp_ltz": (
        "timestamp_ltz '1969-12-31 23:59:59.999999+00:00'",
        "timestamp_ltz '2017-11-16 14:31:08-08:00'",
        ["bucket(5, c)", "years(c)", "months(c)", "days(c)", "hours(c)"],
    ),
}


@pytest.mark.parametrize("type_", TYPES)
def test_both_engines_compute_the_same_partition(table, type_):
    first, second, transforms = TYPES[type_]
    # One column for each transform, since a column may have only one time transform.
    transforms = ["c", *transforms]
    columns = [f"c{n}" for n in range(len(transforms))]
    fields = [(text[:-2] + name + ")") if "(" in text else name for text, name in zip(transforms, columns, strict=True)]

    def format_values(base):
        rows = [[str(base + n), *[value] * len(columns)] for n, value in enumerate((first, second, "null"))]
        return ", ".join(f"({', '.join(row)})" for row in rows)

    table.apply_with_spark(
        f"""create table {{t}} (id int, {", ".join(f"{column} {type_}" for column in columns)})
            partitioned by ({", ".join(fields)})""",
        f"insert into {{t}} values {format_values(0)}",
    )
    table.apply_with_firn(f"insert into {{t}} values {format_values(10)}")
    partitions = table.spark.sql(f"select file_count from default.{table.name}.partitions").collect()
    assert [row.file_count for row in partitions] == [2] * 3
    for column in columns:
        assert table.compare_ids(f"{column} = {first}") == [0, 10]
    assert table.compare_ids(f"c0 = {second}") == [1, 11]
    assert table.compare_ids("c0 is null") == [2, 12]


def test_spark_reads_firns_defaults_and_uuids(table):
    table.apply_with_firn(
        "create table {t} (id int, u uuid, s struct<a: int>) tblproperties ('format-version'='3')",
        "insert into {t} values (1, 'f79c3e09-677c-4bbd-a479-3f349cb785e7', named_struct('a', 1)), (2, null, null)",
        """alter table {t} add columns (n int not null default 7, d date default '1969-12-31', nothing unknown,
             price decimal(9,2) default -1.28, s.b string default 'x')""",
        "alter table {t} alter column n set default 8",
        "insert into {t} (id) values (3)",
    )
    rows = table.compare_scans().sort_by("id")
    assert rows["n"].to_pylist() == [7, 7, 8]
    assert rows["s"].to_pylist() == [{"a": 1, "b": "x"}, None, None]
    assert table.compare_ids("n = 7") == [1, 2]


def test_equality_deletes_written_by_java_apply_after_a_rename_and_a_promotion(table):
    table.apply_with_spark("create table {t} (id int, kind string)", "insert into {t} select id, 'k' from range(5)")
    jvm = table.spark._jvm
    iceberg = jvm.org.apache.iceberg
    java_table = iceberg.spark.Spark3Util.loadIcebergTable(table.spark._jsparkSession, table.name)
    key = java_table.schema().select(["id"])
    key_ids = table.spark.sparkContext._gateway.new_array(jvm.int, 1)
    key_ids[0] = 1
    factory = jvm.org.apache.iceberg.data.__getattr__("GenericFileWriterFactory$Builder")(java_table)
    output = iceberg.io.OutputFileFactory.builderFor(java_table, 1, 1).build().newOutputFile()
    writer = factory.equalityFieldIds(key_ids).equalityDeleteRowSchema(key).build()
    writer = writer.newEqualityDeleteWriter(output, java_table.spec(), None)
    for id_ in (1, 3):
        writer.write(iceberg.data.GenericRecord.create(key).copy("id", id_))
    writer.close()
    java_table.newRowDelta().addDeletes(writer.toDeleteFile()).commit()

    table.apply_with_firn(
        "alter table {t} alter column id type bigint, rename column kind to action", "insert into {t} values (3, 'new')"
    )
    assert table.compare_ids() == [0, 2, 3, 4]
    assert "compact" in table.firn.expect_error(f"alter table {table.name} drop column id")
    table.firn.run("compact", table.name)
    assert table.apply_with_firn("alter table {t} drop column id").num_rows == 4


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_row_ids_are_stable_across_an_upgrade_and_changes_by_both_engines(table, mode):
    lineage = "id,_row_id,_last_updated_sequence_number"

    def read_row_ids():
        return {row["id"]: row["_row_id"] for row in table.compare_scans(columns=lineage).to_pylist()}

    table.apply_with_spark(
        f"""create table {{t}} (id int, n int)
            tblproperties ('write.delete.mode'='{mode}', 'write.update.mode'='{mode}')""",
        "insert into {t} select id, 0 from range(8)",
        "delete from {t} where id = 0",
    )
    table.apply_with_firn(
        "alter table {t} set tblproperties ('format-version'='3')", "insert into {t} values (8, 0), (9, 0)"
    )
    table.apply_with_spark("insert into {t} values (10, 0)")
    before = read_row_ids()
    assert len(set(before.values()) - {None}) == 10
    table.apply_with_firn("update {t} set n = 1 where id in (1, 8)", "delete from {t} where id = 2")
    table.apply_with_spark("update {t} set n = 2 where id in (1, 3)")
    table.firn.run("compact", table.name)
    assert read_row_ids() == {id_: row_id for id_, row_id in before.items() if id_ != 2}
    table.compare_all_snapshots(lineage)


def test_branches_and_tags_mean_the_same_to_both(table):
    table.apply_with_spark(
        "create table {t} (id int)", "insert into {t} values (1)", "alter table {t} create branch audit"
    )
    table.apply_with_firn(
        "alter table {t} create tag first retain 7 days",
        "alter table {t} add column n int",
        "insert into default.{t}.branch_audit values (2, 2)",
    )
    table.apply_with_spark("insert into default.{t}.branch_audit values (3, 3)")
    assert table.compare_scans(at="audit").shape == (3, 2)
    assert table.compare_scans(at="first").shape == (1, 1)
    assert table.compare_ids() == [1]
    table.apply_with_firn("call system.fast_forward('default.{t}', 'main', 'audit')")
    assert table.compare_ids() == [1, 2, 3]
    first = table.firn.metadata(table.name)["refs"]["first"]["snapshot-id"]
    table.apply_with_firn(f"call system.rollback_to_snapshot('default.{{t}}', {first})")
    assert table.compare_ids() == [1]
    table.compare_all_snapshots()


def test_spark_reads_a_column_that_it_dropped_and_firn_restored(table):
    table.apply_with_spark(
        "create table {t} (id int, note string, s struct<a: int, b: int>)",
        "insert into {t} values (1, 'kept', struct(1, 2))",
        "alter table {t} drop columns (note, s.b)",
        "insert into {t} values (2, struct(3))",
    )
    rows = table.apply_with_firn("alter table {t} restore column note", "alter table {t} restore column s.b").sort_by(
        "id"
    )
    assert rows["note"].to_pylist() == ["kept", None]
    assert rows["s"].to_pylist() == [{"a": 1, "b": 2}, {"a": 3, "b": None}]
    table.apply_with_spark("insert into {t} (id, note) values (3, 'again')")
    assert table.compare_ids("note = 'kept'") == [1]


def test_each_reads_the_others_shredded_variants(table):
    documents = [{"a": n, "b": {"c": f"s{n}"}, "d": [1, 2]} for n in range(20)] + [
        {"a": "mixed", "e": None},
        1.25,
        None,
    ]

    def format_rows(base):
        return ", ".join(f"({base + n}, parse_json('{json.dumps(doc)}'))" for n, doc in enumerate(documents))

    table.spark.sql(
        f"""create table {table.name} (id int, v variant)
            tblproperties ('format-version'='3', 'write.parquet.shred-variants'='true')"""
    )
    table.spark.sql(f"insert into {table.name} select /*+ coalesce(1) */ * from values {format_rows(0)}")
    table.firn.sql(f"insert into {table.name} values {format_rows(100)}")
    query = f"select id, to_json(v) as doc from {table.name}"
    expected = {base + n: doc for base in (0, 100) for n, doc in enumerate(documents)}
    assert {row.id: json.loads(row.doc) for row in table.spark.sql(query).collect()} == expected
    assert {row["id"]: json.loads(row["doc"]) for row in table.firn.sql(query)} == expected
    for where, ids in [
        ("try_variant_get(v, '$.a', 'int') = 7", [7, 107]),
        ("try_variant_get(v, '$.a', 'string') = 'mixed'", [20, 120]),
        ("variant_get(v, '$.b.c', 'string') = 's19'", [19, 119]),
    ]:
        assert sorted(table.compare_scans(where, columns="id")["id"].to_pylist()) == ids


def test_each_reads_the_others_geometry_and_geography(table):
    def encode_point(x, y):
        return struct.pack("<BIdd", 1, 1, x, y)

    table.spark.sql(
        f"create table {table.name} (id int, g geometry(4326), h geography(4326)) tblproperties ('format-version'='3')"
    )
    wkb = f"X'{encode_point(1, 2).hex()}'"
    table.spark.sql(
        f"insert into {table.name} select 1, st_setsrid(st_geomfromwkb({wkb}), 4326), st_geogfromwkb({wkb})"
    )
    table.firn.sql(f"insert into {table.name} values (2, 'POINT (30 -10)', 'POINT (179 60)')")
    spark_rows = table.spark.sql(f"select st_asbinary(g), st_asbinary(h) from {table.name} order by id").collect()
    assert [tuple(row) for row in spark_rows] == [
        (encode_point(1, 2), encode_point(1, 2)),
        (encode_point(30, -10), encode_point(179, 60)),
    ]
    firn_rows = table.firn.sql(
        f"select st_x(g) as x from {table.name} where st_dwithin(h, st_geogfromtext('POINT (1 2.001)'), 200)"
    )
    assert firn_rows == [{"x": Decimal(1)}]
    files = table.spark.sql(f"select lower_bounds from default.{table.name}.files").collect()
    assert struct.pack("<dd", 30, -10) in [row.lower_bounds.get(2) for row in files]


def test_sparks_filters_lose_no_rows_after_a_date_becomes_a_timestamp(table):
    table.apply_with_spark(
        "create table {t} (id int, d date) tblproperties ('format-version'='3')",
        "insert into {t} values (1, date '2024-01-31')",
        "insert into {t} values (2, date '1969-12-31')",
    )
    table.firn.sql(f"alter table {table.name} alter column d type timestamp")
    table.firn.sql(f"insert into {table.name} values (3, '2024-01-31 12:00:00')")
    filters = {
        "d = timestamp_ntz '2024-01-31 00:00:00'": [1],
        "d >= timestamp_ntz '2024-01-01 00:00:00'": [1, 3],
        "d < timestamp_ntz '1970-01-01 00:00:00'": [2],
    }
    # Spark computes this from the manifest bounds, and would misread unconverted day counts as microseconds.
    assert table.spark.sql(f"select min(d) from {table.name}").first()[0] == datetime(1969, 12, 31)
    # Spark cannot decode the old files. It may fail on them, but must not prune them.
    for vectorized in ("false", "true"):
        table.spark.conf.set("spark.sql.iceberg.vectorization.enabled", vectorized)
        for where, ids in filters.items():
            with contextlib.suppress(Py4JJavaError):
                assert (
                    sorted(row.id for row in table.spark.sql(f"select id from {table.name} where {where}").collect())
                    == ids
                )
    table.firn.run("compact", table.name)
    assert {where: table.compare_ids(where) for where in filters} == filters
    # The session is shared, and its setting would override the property of later tests' tables.
    table.spark.conf.unset("spark.sql.iceberg.vectorization.enabled")
