"""PyIceberg and DuckDB read the expected rows after each row change and maintenance operation by Firn."""

from datetime import datetime

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable

MODES = [(1, "copy-on-write"), (2, "copy-on-write"), (2, "merge-on-read"), (3, "copy-on-write"), (3, "merge-on-read")]


def create_table(firn, version, mode, columns="(id bigint, part string, v int) partitioned by (part)"):
    modes = f"'write.delete.mode'='{mode}', 'write.update.mode'='{mode}'"
    merging = "'commit.manifest.min-count-to-merge'='3'"
    firn.sql(f"create table t {columns} tblproperties ('format-version'='{version}', {modes}, {merging})")


def to_sorted_tuples(table):
    return sorted(tuple(row.values()) for row in table.to_pylist())


def assert_engines_read(firn, duckdb_connection, expected, step):
    metadata = str(firn.metadata_file("t"))
    assert to_sorted_tuples(firn.scan("t")) == expected, f"Firn after {step}"
    assert to_sorted_tuples(StaticTable.from_metadata(metadata).scan().to_arrow()) == expected, (
        f"PyIceberg after {step}"
    )
    assert sorted(duckdb_connection.execute("from iceberg_scan(?)", [metadata]).fetchall()) == expected, (
        f"DuckDB after {step}"
    )


@pytest.mark.parametrize(("version", "mode"), MODES)
def test_peers_agree_with_a_native_duckdb_table_after_each_operation(firn, duckdb_connection, version, mode):
    """The same statements run on a native DuckDB table, which provides the expected rows."""
    create_table(firn, version, mode)
    duckdb_connection.execute("create table t (id bigint, part string, v int)")

    def run_on_both(statement):
        firn.sql(statement)
        duckdb_connection.execute(statement)
        check_rows(statement)

    def check_rows(step):
        assert_engines_read(firn, duckdb_connection, sorted(duckdb_connection.execute("from t").fetchall()), step)

    run_on_both("insert into t values (1, 'a', 1), (2, 'a', 2), (3, 'a', null), (4, 'b', 4), (5, 'b', 5), (6, null, 6)")
    run_on_both("insert into t values (7, 'a', 7), (8, 'c', 8), (9, 'a', 9)")
    run_on_both("delete from t where id = 2")
    run_on_both("delete from t where v <> 7 and id < 4")
    run_on_both("delete from t where part = 'c'")
    run_on_both("update t set part = 'z', v = v + 1 where id = 4")
    firn.sql("alter table t drop partition field part; alter table t add partition field truncate(5, id)")
    run_on_both("alter table t add column w string")
    run_on_both("update t set w = 'backfilled' where id > 6")
    run_on_both("delete from t where id in (select max(id) from t)")
    for command in (["compact"], ["expire", "--older-than", "now"], ["gc", "--older-than", "now", "--force"]):
        firn.run(*command, "t")
        check_rows(command)
    firn.sql("insert overwrite t values (20, 'q', 1, null), (21, 'q', 2, 'x')")
    assert_engines_read(firn, duckdb_connection, [(20, "q", 1, None), (21, "q", 2, "x")], "overwrite")
    firn.sql("truncate table t")
    assert_engines_read(firn, duckdb_connection, [], "truncate")
    firn.run("check", "t", "--deep")


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_duckdb_sees_row_ids_survive_changes_and_compaction(firn, duckdb_connection, mode):
    create_table(firn, 3, mode, "(id bigint, v int)")
    firn.sql("insert into t values (1, 1), (2, 2), (3, 3); insert into t values (4, 4)")
    firn.sql("delete from t where id = 1; update t set v = 0 where id = 3")
    query = "select id, _row_id, _last_updated_sequence_number from iceberg_scan(?) order by id"
    for _ in ("before compaction", "after it"):
        assert duckdb_connection.execute(query, [str(firn.metadata_file("t"))]).fetchall() == [
            (2, 1, 1),
            (3, 2, 4),
            (4, 3, 2),
        ]
        firn.run("compact", "t")


def test_peers_follow_branches_tags_and_rollbacks(firn, duckdb_connection):
    create_table(firn, 2, "merge-on-read", "(id bigint)")
    firn.sql("insert into t values (1), (2); alter table t create tag first; alter table t create branch audit")
    firn.sql("insert into default.t.branch_audit values (3); delete from default.t.branch_audit where id = 1")
    table = StaticTable.from_metadata(str(firn.metadata_file("t")))
    assert to_sorted_tuples(table.scan().use_ref("audit").to_arrow()) == [(2,), (3,)]
    assert_engines_read(firn, duckdb_connection, [(1,), (2,)], "writing to a branch")
    firn.sql("call system.fast_forward('t', 'main', 'audit')")
    assert_engines_read(firn, duckdb_connection, [(2,), (3,)], "fast-forward")
    firn.sql(f"call system.rollback_to_snapshot('t', {table.refs()['first'].snapshot_id})")
    firn.run("expire", "t", "--older-than", "now")
    assert_engines_read(firn, duckdb_connection, [(1,), (2,)], "rollback")


def test_pyiceberg_writes_after_firn_changes_and_maintenance(firn, tmp_path):
    uri = f"sqlite:///{tmp_path}/catalog.db"
    catalog = SqlCatalog("default", uri=uri, warehouse=f"file://{tmp_path}/lake")
    catalog.create_namespace("ns")
    table = catalog.create_table("ns.t", pa.schema([("id", pa.int64())]))
    for ids in ([1, 2], [3, 4]):
        table.append(pa.table({"id": ids}))
    table.delete("id = 3")
    firn.options += ["--catalog", uri]
    firn.sql("delete from ns.t where id = 1")
    for command in (["compact"], ["expire", "--older-than", "now"], ["gc", "--older-than", "now", "--force"]):
        firn.run(*command, "ns.t")
    table.refresh().append(pa.table({"id": [5]}))
    assert to_sorted_tuples(table.scan().to_arrow()) == [(2,), (4,), (5,)]
    assert table.current_snapshot().summary["total-records"] == "3"
    assert len(list(tmp_path.glob("lake/**/*.parquet"))) == 2


@pytest.mark.parametrize(("version", "mode"), MODES[:3])
def test_pyiceberg_lists_the_entries_of_removed_files_and_of_files_without_metrics(firn, version, mode):
    create_table(firn, version, mode)
    firn.sql("alter table t set tblproperties ('write.metadata.metrics.default'='none')")
    firn.sql("insert into t values (1, 'a', 1), (2, 'b', 2), (3, 'b', 3); delete from t where id < 3")
    entries = StaticTable.from_metadata(str(firn.metadata_file("t"))).inspect.entries()
    assert 2 in entries["status"].to_pylist()


@pytest.mark.parametrize("term", ["hours(ts)", "bucket(4, ts)"])
def test_peers_read_a_version_1_table_after_a_partition_field_is_dropped(firn, duckdb_connection, term):
    create_table(firn, 1, "copy-on-write", f"(id bigint, ts timestamp) partitioned by ({term})")
    time = datetime(2024, 1, 31, 10)
    for step, ids in [
        (f"insert into t values (1, '{time}'), (2, '{time}')", [1, 2]),
        (f"alter table t drop partition field {term}; insert into t values (3, '{time}')", [1, 2, 3]),
        (f"insert into t values (4, '{time}')", [1, 2, 3, 4]),
        ("delete from t where id = 2", [1, 3, 4]),
        (f"alter table t add partition field {term}; insert into t values (5, '{time}')", [1, 3, 4, 5]),
    ]:
        firn.sql(step)
        assert_engines_read(firn, duckdb_connection, [(id_, time) for id_ in ids], step)
