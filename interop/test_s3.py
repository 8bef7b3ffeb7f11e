"""The directory catalog on S3, and the sources of its credentials."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pyiceberg.table import StaticTable
from servers_support import (
    REGION,
    generate_unique_name,
    get_server_setting,
    s3_environment,
    s3_properties,
    select_ids,
    start_tls_proxy,
)


@pytest.fixture
def s3_table(firn):
    warehouse = f"s3://lake/{generate_unique_name()}"
    firn = replace(firn, env=s3_environment(FIRN_WAREHOUSE=warehouse))
    firn.sql("""
        create table t (id bigint, kind string) partitioned by (kind);
        insert into t values (1, 'a b#c%20'), (2, 'é/?');
    """)
    return firn, f"{warehouse}/default/t"


def test_other_engines_read_a_table_on_s3(s3_table, duckdb_connection):
    from duckdb_extensions import import_extension

    firn, location = s3_table
    firn.sql("alter table t rename column kind to category; insert into t values (3, 'c'); delete from t where id = 2")
    expected = [(1, "a b#c%20"), (3, "c")]
    rows = StaticTable.from_metadata(location, s3_properties()).scan().to_arrow().sort_by("id").to_pylist()
    assert [(row["id"], row["category"]) for row in rows] == expected

    import_extension("httpfs", con=duckdb_connection)
    duckdb_connection.load_extension("httpfs")
    key = get_server_setting("S3_KEY")
    secret = get_server_setting("S3_SECRET")
    endpoint = get_server_setting("S3_ENDPOINT").removeprefix("http://")
    duckdb_connection.execute(
        f"create secret (type s3, key_id '{key}', secret '{secret}', region '{REGION}', "
        f"endpoint '{endpoint}', url_style 'path', use_ssl false)"
    )
    assert (
        duckdb_connection.execute(f"select id, category from iceberg_scan('{location}') order by id").fetchall()
        == expected
    )


def test_concurrent_processes_lose_no_row(s3_table):
    firn, _ = s3_table
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: firn.sql(f"insert into t values ({n}, 'x')"), range(3, 7)))
    assert select_ids(firn, "t") == [1, 2, 3, 4, 5, 6]


def test_cleanup_under_another_scheme_keeps_live_files(s3_table):
    firn, location = s3_table
    alias = location.replace("s3://", "s3a://")
    firn.sql(f"insert into '{alias}' values (3, 'c')")
    firn.run("compact", alias)
    firn.sql("call system.expire_snapshots(table => 't', older_than => now(), retain_last => 1)")
    firn.run("check", alias)
    assert select_ids(firn, f"'{alias}'") == [1, 2, 3]


def test_profile_supplies_keys_and_endpoint_and_the_environment_overrides_it(s3_table, tmp_path):
    firn, location = s3_table
    invalid_keys = f"aws_access_key_id = {get_server_setting('S3_KEY')}\naws_secret_access_key = wrong\n"
    valid_keys = invalid_keys.replace("wrong", get_server_setting("S3_SECRET"))
    endpoint_settings = f"region = {REGION}\nendpoint_url = {get_server_setting('S3_ENDPOINT')}\n"
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(
        f"[default]\n{endpoint_settings}[profile work]\n{endpoint_settings}s3 =\n  max_queue_size = 9\n"
    )
    (tmp_path / ".aws/credentials").write_text(f"# keys\n[default]\n{invalid_keys}\n[work]\n{valid_keys}")
    assert select_ids(replace(firn, env={"AWS_PROFILE": "work"}), f"'{location}'") == [1, 2]
    assert select_ids(firn, "t") == [1, 2]
    assert "check the credentials" in replace(firn, env={}).expect_error(f"select * from '{location}'")
    unknown_profile = replace(firn, env=s3_environment(AWS_PROFILE="play"))
    assert 'no AWS profile "play"' in unknown_profile.expect_error(f"select * from '{location}'")


def test_properties_override_the_environment(s3_table):
    firn, location = s3_table
    options = [f"--property={key}={value}" for key, value in s3_properties().items()]
    stale = s3_environment(AWS_SECRET_ACCESS_KEY="STALE-SECRET", AWS_SESSION_TOKEN="STALE-TOKEN")
    assert select_ids(replace(firn, options=options, env=stale), f"'{location}'") == [1, 2]
    assert "STALE" not in replace(firn, env=stale).expect_error(f"select * from '{location}'")


def test_a_missing_bucket_is_named(firn):
    firn = replace(firn, env=s3_environment())
    assert "bucket" in firn.expect_error("select * from 's3://no-such-place/t'")


def test_https_needs_a_trusted_certificate(s3_table, tmp_path):
    firn, _ = s3_table
    with start_tls_proxy(get_server_setting("S3_ENDPOINT"), tmp_path) as (endpoint, certificate):
        env = {**firn.env, "AWS_ENDPOINT_URL": endpoint}
        assert "certificate" in replace(firn, env=env).expect_error("select * from t")
        for variable in ("SSL_CERT_FILE", "AWS_CA_BUNDLE"):
            assert select_ids(replace(firn, env=env | {variable: certificate}), "t") == [1, 2]
