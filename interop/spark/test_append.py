"""Parquet files that Spark exports load with the values that Spark reads back."""

import pytest

ROWS_QUERY = """
    select id, date(d) as day, array(struct(date(d) as day)) as nested, timestamp(d || ' 01:02:03.000004') as instant,
        to_timestamp_ntz(d || ' 01:02:03') as local, if(id = 1, null, 'a/b:' || id % 2) as region
    from values (1, '0001-01-01'), (2, '1000-03-01'), (3, '1500-02-28'), (4, '1500-06-15'), (5, '1582-10-04'),
        (6, '1582-10-15'), (7, '1850-01-01'), (8, '2024-02-29') as t(id, d)"""


@pytest.mark.parametrize("timestamp_type", ["INT96", "TIMESTAMP_MICROS"])
def test_legacy_calendar_and_partition_values_match_spark(firn, spark, tmp_path, timestamp_type):
    session = spark.newSession()
    session.conf.set("spark.sql.parquet.outputTimestampType", timestamp_type)
    session.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    session.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
    session.sql(ROWS_QUERY).coalesce(1).write.partitionBy("region").parquet(str(tmp_path / "utc"))
    name = f"legacy_{timestamp_type.lower()}"
    firn.run("append", name, *tmp_path.glob("utc/*/*.parquet"), "--create")
    expected = session.read.parquet(str(tmp_path / "utc")).toArrow().sort_by("id")
    assert firn.scan(name).cast(expected.schema).sort_by("id").equals(expected)

    session.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    session.sql(ROWS_QUERY).coalesce(1).write.parquet(str(tmp_path / "berlin"))
    result = firn.run("append", name, *tmp_path.glob("berlin/*.parquet"), check=False)
    assert result.returncode == 1 and b"CORRECTED" in result.stderr
