"""Firn reads and modifies tables after each of Spark's procedures and statements."""

import itertools
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

EXPIRE_ALL = """call system.expire_snapshots(table => '{t}', older_than => timestamp '2200-01-01 00:00:00',
                  clean_expired_metadata => true)"""
DROP_PARTITION_SOURCE = ["alter table {t} drop partition field p", "alter table {t} drop column p"]
REWRITE_ALL = "options => map('rewrite-all', 'true')"
# Spark cannot read its own delete files once it has erased the partition values of their data files.
APPLY_DELETES = [f"call system.rewrite_data_files('{{t}}', {REWRITE_ALL})", "call system.rewrite_manifests('{t}')"]
STAGE_INSERT = [
    "alter table {t} set tblproperties ('write.wap.enabled'='true')",
    "set spark.wap.id = staged",
    "insert into {t} values (50, 0, 'p0')",
    "reset spark.wap.id",
]

# `{first}` is the first snapshot's ID, and `{last}` the newest one's.
PROCEDURES = {
    "binpack": [f"call system.rewrite_data_files(table => '{{t}}', {REWRITE_ALL})"],
    "sort": [
        "alter table {t} write ordered by n desc, id",
        f"call system.rewrite_data_files(table => '{{t}}', strategy => 'sort', {REWRITE_ALL})",
    ],
    "zorder": [f"call system.rewrite_data_files('{{t}}', 'sort', 'zorder(id, n)', {REWRITE_ALL})"],
    "rewrite_manifests": ["call system.rewrite_manifests('{t}')"],
    "rewrite_position_delete_files": [f"call system.rewrite_position_delete_files('{{t}}', {REWRITE_ALL})"],
    "expire_snapshots": ["alter table {t} add partition field bucket(2, id)", EXPIRE_ALL],
    "remove_orphan_files": ["call system.remove_orphan_files('{t}')"],
    "rollback_to_snapshot": ["call system.rollback_to_snapshot('{t}', {first})"],
    "cherrypick_snapshot": [*STAGE_INSERT, "call system.cherrypick_snapshot('{t}', {last})"],
    "publish_changes": [*STAGE_INSERT, "call system.publish_changes('{t}', 'staged')"],
    "fast_forward": [
        "alter table {t} create branch audit",
        "delete from default.{t}.branch_audit where id = 9",
        "call system.fast_forward('{t}', 'main', 'audit')",
    ],
    "statistics": ["call system.compute_table_stats('{t}')", "call system.compute_partition_stats('{t}')"],
    "merge": [
        """merge into {t} t using (select id * 9 as id from range(1, 4)) s on t.id = s.id
           when matched then update set n = 5 when not matched then insert (id, n, p) values (s.id, 6, null)"""
    ],
    # A copy-on-write delete erases the partition values of the manifest that it rewrites.
    "drop_partition_source": [
        *APPLY_DELETES,
        *DROP_PARTITION_SOURCE,
        "alter table {t} set tblproperties ('write.delete.mode'='copy-on-write')",
        "delete from {t} where id = 9",
        "alter table {t} set tblproperties ('write.delete.mode'='merge-on-read')",
    ],
    "remove_partition_source": [*APPLY_DELETES, *DROP_PARTITION_SOURCE, "insert into {t} values (50, 0)", EXPIRE_ALL],
    "replace_with_other_types": [
        """create or replace table {t} partitioned by (p)
           as select cast(id as int) as id, cast(0 as double) as n, cast(id % 2 as int) as p from range(12)"""
    ],
}
# Version 1 has no delete files, and keeps a dropped partition field in the spec, so that Spark cannot drop its column.
NEED_VERSION_2 = ["rewrite_position_delete_files", "drop_partition_source", "remove_partition_source"]
CASES = {
    name: (statements, 2 if name in NEED_VERSION_2 else version)
    for (name, statements), version in zip(PROCEDURES.items(), itertools.cycle([2, 3, 1]))
}


def check_firn_reads_and_changes(table):
    ids = table.compare_ids()
    assert table.scan_ids("id >= 4") == [id_ for id_ in ids if id_ >= 4]
    table.run_firn("delete from {t} where id = 4")
    table.run_firn("update {t} set n = 9 where id = 5")
    table.run_firn("insert into {t} (id, n) values (99, 9)")
    expected = [id_ for id_ in [*ids, 99] if id_ != 4]
    assert table.compare_ids() == expected
    table.run_firn('select * from "{t}$files"; select * from "{t}$partitions"')
    table.firn.run("compact", table.name)
    table.firn.run("expire", table.name, "--older-than", "now")
    table.firn.run("check", table.name, "--deep")
    assert table.compare_ids() == expected
    assert table.scan_ids("n = 9") == [5, 99]


@pytest.mark.sample(CASES, always=["remove_partition_source", "replace_with_other_types"], count=1)
def test_firn_reads_and_changes_after_procedure(table, case):
    statements, version = case
    mode = "copy-on-write" if version == 1 else "merge-on-read"
    table.run_spark(
        f"""create table {{t}} (id int, n int, p string) partitioned by (p) tblproperties ('format-version'='{version}',
              'write.delete.mode'='{mode}', 'write.merge.mode'='{mode}', 'write.delete.granularity'='partition')"""
    )
    table.run_spark("insert into {t} select id, 0, concat('p', id % 2) from range(8)")
    table.run_spark("insert into {t} select id, 0, concat('p', id % 2) from range(8, 16)")
    table.run_spark("delete from {t} where id in (0, 1, 8)")
    for statement in statements:
        ids = [str(snapshot["snapshot-id"]) for snapshot in table.firn.metadata(table.name)["snapshots"]]
        table.run_spark(statement.replace("{first}", ids[0]).replace("{last}", ids[-1]))
    check_firn_reads_and_changes(table)


def test_a_restored_column_is_found_after_spark_erased_its_partition_values(table):
    table.run_spark("create table {t} (id int, p string) partitioned by (p)")
    table.run_spark("insert into {t} values (1, 'x'), (2, 'y'), (3, 'z'), (4, null)")
    for statement in [*DROP_PARTITION_SOURCE, "delete from {t} where id = 2"]:
        table.run_spark(statement)
    table.run_firn("alter table {t} restore column p")
    assert table.scan_ids("p = 'x'") == [1]
    table.run_firn("delete from {t} where p = 'z'")
    assert table.scan_ids("p = 'x'") == [1]
    assert table.scan_ids("p is null") == [4]
    # Spark reads the erased values as null until their files are rewritten.
    table.firn.run("compact", table.name)
    assert table.compare_ids("p = 'x'") == [1]


def test_timestamp_that_spark_partitions_a_day_early_is_found(table):
    table.run_spark("create table {t} (id int, ts timestamp_ntz) partitioned by (days(ts))")
    table.run_spark("insert into {t} values (1, timestamp_ntz '1969-12-31 00:00:00.999999')")
    assert table.scan_ids("ts = '1969-12-31 00:00:00.999999'") == [1]


def test_timestamps_that_add_files_imported_in_other_units_are_found(table, tmp_path):
    table.run_spark("create table {t} (id int, ts timestamp)")
    for id_, unit in enumerate(["ms", "us", "ns"]):
        times = pa.array([datetime(2023, 5, 1, tzinfo=UTC)], pa.timestamp(unit, "UTC"))
        pq.write_table(pa.table({"id": pa.array([id_], pa.int32()), "ts": times}), tmp_path / f"{unit}.parquet")
    table.run_spark(f"call system.add_files('{{t}}', '`parquet`.`{tmp_path}`')")
    assert table.scan_ids("ts > '2020-01-01' and ts < '2024-01-01'") == [0, 1, 2]
    table.run_firn("delete from {t} where ts < '2020-01-01' or ts > '2024-01-01'")
    assert table.scan_ids() == [0, 1, 2]


@pytest.mark.sample({"add_files": "add_files", "snapshot": "snapshot"}, count=1)
def test_firn_works_on_a_hive_table_that_spark_imported(table, case):
    source = f"spark_catalog.default.source_of_{case}"
    table.run_spark(
        f"""create table {source} using parquet partitioned by (p)
            as select cast(id as int) as id, 0 as n, if(id = 7, null, concat('a/', id % 2)) as p from range(8)"""
    )
    if case == "add_files":
        table.run_spark("create table {t} (id int, n int, p string) partitioned by (p)")
        table.run_spark(f"call system.add_files('{{t}}', '{source}')")
    else:
        table.run_spark(f"call system.snapshot('{source}', 'lake.default.{{t}}')")
        table.run_spark("alter table {t} set tblproperties ('gc.enabled'='true')")
    assert table.compare_ids("p = 'a/1'") == [1, 3, 5]
    check_firn_reads_and_changes(table)


def test_add_column_accepts_a_schema_that_only_java_can_create(table):
    table.run_spark("create table {t} (id int, s struct<a: int>)")
    table.run_spark("insert into {t} values (1, null)")
    table.run_spark("alter table {t} drop column s.a")
    iceberg = table.spark._jvm.org.apache.iceberg
    java_table = iceberg.spark.Spark3Util.loadIcebergTable(table.spark._jsparkSession, table.name)
    java_table.updateSchema().updateColumnDefault("id", iceberg.expressions.Expressions.lit(7)).commit()
    table.run_firn("alter table {t} add column c int")
    table.run_firn("insert into {t} (c) values (2)")
    assert table.run_spark("select id, c from {t} order by id") == [(1, None), (7, 2)]


def test_a_duplicate_map_key_has_its_last_value(table, tmp_path):
    maps = pa.array([[("a", 1), ("a", 2)], [("a", 3)]], pa.map_(pa.string(), pa.int32()))
    pq.write_table(pa.table({"id": pa.array([1, 2], pa.int32()), "m": maps}), tmp_path / "maps.parquet")
    table.run_spark("create table {t} (id int, m map<string, int>)")
    table.run_spark(f"call system.add_files('{{t}}', '`parquet`.`{tmp_path}`')")
    assert table.run_firn("select m['a'] from {t} order by id") == [(2,), (3,)]
    table.run_firn("delete from {t} where id = 2")
    assert table.run_spark("select id, m from {t}") == [(1, {"a": 2})]
