"""Tests against Iceberg's Java REST adapter, which validates every commit."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pyiceberg.catalog.rest import RestCatalog
from servers_support import (
    check_alternating_writes,
    generate_unique_name,
    get_server_setting,
    s3_environment,
    s3_properties,
    select_ids,
    start_tls_proxy,
)


@pytest.fixture
def rest_firn(firn):
    """Firn with an invalid S3 key, so that it can access files only with the credentials that the catalog vends."""
    env = s3_environment(
        AWS_SECRET_ACCESS_KEY="wrong", FIRN_CATALOG=get_server_setting("REST"), FIRN_CREDENTIAL="id:secret"
    )
    return replace(firn, env=env | {"FIRN_WAREHOUSE": ""})


@pytest.fixture
def namespace(rest_firn):
    name = generate_unique_name()
    rest_firn.sql(f"create namespace {name}")
    return name


def test_firn_and_pyiceberg_alternate_writes(rest_firn):
    check_alternating_writes(rest_firn, RestCatalog("rest", uri=get_server_setting("REST"), **s3_properties()))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_java_accepts_every_kind_of_update(rest_firn, namespace, version):
    rest_firn.sql(f"""
        use {namespace};
        create table t (id int not null, at timestamp, s struct<a: int>, gone string)
            partitioned by (days(at)) tblproperties ('format-version' = '{version}');
        insert into t values (1, '2027-01-01 10:00:00', row(1), 'x'), (2, '2027-01-01 11:00:00', null, 'y');
        alter table t create tag first;
        alter table t drop column gone;
        alter table t add column s.b string;
        alter table t alter column id type bigint;
        alter table t restore column gone as back;
        alter table t add partition field bucket(4, id);
        alter table t drop partition field days(at);
        alter table t write ordered by id;
        alter table t set tblproperties ('write.delete.mode' = 'merge-on-read', 'format-version' = '3', 'k' = 'v');
        alter table t unset tblproperties ('k');
        alter table t create branch audit;
        insert into t.branch_audit (id) values (5000000000);
        call system.fast_forward('t', 'main', 'audit');
        alter table t drop branch audit;
        alter table t drop tag first;
        delete from t where id = 1;
    """)
    rest_firn.run("compact", f"{namespace}.t")
    rest_firn.sql(f"call system.expire_snapshots(table => '{namespace}.t', older_than => now(), retain_last => 1)")
    rest_firn.run("check", f"{namespace}.t")
    rows = rest_firn.sql(f"select id, back from {namespace}.t order by id")
    assert rows == [{"id": 2, "back": "y"}, {"id": 5000000000, "back": None}]
    assert len(rest_firn.sql(f"select * from {namespace}.t.snapshots")) == 1


def test_v3_types_and_defaults_pass_through_java(rest_firn, namespace):
    rest_firn.sql(f"""
        use {namespace};
        create table t (id int, v variant, g geometry, p geography, at timestamp_ns);
        insert into t values (1, parse_json('{{"a": 1}}'), 'POINT(1 2)', 'POINT(3 4)', '2027-01-01 00:00:00.123456789');
        alter table t add column score decimal(4, 2) default 1.50;
        create table copied as select * from t;
        create or replace table t as select id from copied;
    """)
    [row] = rest_firn.sql(f"select v, at, score::string as score from {namespace}.copied")
    assert row == {"v": {"a": 1}, "at": "2027-01-01T00:00:00.123456789", "score": "1.50"}
    assert rest_firn.sql(f"select * from {namespace}.t") == [{"id": 1}]


def test_concurrent_processes_lose_no_row(rest_firn, namespace):
    rest_firn.sql(f"create table {namespace}.t (id bigint)")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: rest_firn.sql(f"insert into {namespace}.t values ({n})"), range(4)))
    assert select_ids(rest_firn, f"{namespace}.t") == [0, 1, 2, 3]


def test_a_failed_create_as_select_leaves_no_table(rest_firn, namespace):
    rest_firn.expect_error(f"create table {namespace}.t as select 1 / x as id from (values (1), (0)) v(x)")
    assert rest_firn.sql(f"show tables in {namespace}") == []


def test_the_sql_catalog_shares_its_database_with_javas(rest_firn, namespace):
    """The REST adapter keeps its tables in a JdbcCatalog named `java`."""
    options = ["--catalog", get_server_setting("POSTGRES"), "--catalog-name", "java", "--warehouse", "s3://lake/jdbc"]
    sql_firn = replace(rest_firn, options=options, env=s3_environment())
    rest_firn.sql(f"create table {namespace}.by_java (id bigint); insert into {namespace}.by_java values (1)")
    sql_firn.sql(f"""
        insert into {namespace}.by_java values (2);
        create namespace {namespace}.n;
        create table {namespace}.n.t as select 3 as id
    """)
    rest_firn.sql(f"insert into {namespace}.n.t values (4)")
    assert (select_ids(rest_firn, f"{namespace}.by_java"), select_ids(sql_firn, f"{namespace}.n.t")) == ([1, 2], [3, 4])


def test_https_needs_a_trusted_certificate(rest_firn, namespace, tmp_path):
    with start_tls_proxy(get_server_setting("REST"), tmp_path) as (uri, certificate):
        assert "certificate" in replace(rest_firn, options=["--catalog", uri]).expect_error(
            f"show tables in {namespace}"
        )
        trusting_firn = replace(rest_firn, options=["--catalog", uri, "--property", f"ssl.cabundle={certificate}"])
        trusting_firn.sql(f"create table {namespace}.t as select 1 as id")
    assert select_ids(rest_firn, f"{namespace}.t") == [1]
