"""Firn loads files that other tools write, and those tools read Firn's output."""

import io
import json
import math

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

FLAT_QUERY = """
    select i as id, (i * 1.25)::decimal(9, 2) as price, 1 / (i + 3) as ratio, date '1969-12-30' + i::int as day,
        timestamp '1969-12-31 23:59:58.000001' + to_seconds(i) as seen, i % 2 = 0 as flag,
        ['a,"b"', 'é' || chr(10) || ';|', '', null, '00123'][1 + i % 5] as note
    from range(10) r(i)"""
NESTED_QUERY = f"select *, struct_pack(xs := [id, null], s := note) as nested from ({FLAT_QUERY})"


def has_same_rows(duckdb_connection, query, actual):
    expected = duckdb_connection.sql(query).to_arrow_table()
    return actual.cast(expected.schema).sort_by("id").equals(expected)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.jsonl", "t.json", "t.parquet"])
def test_duckdb_export_loads_with_the_same_rows(firn, duckdb_connection, tmp_path, name):
    options = {"t.tsv.gz": "(format csv, delimiter '\t', compression gzip)", "t.json": "(array true)"}.get(name, "")
    query = FLAT_QUERY if "sv" in name else NESTED_QUERY
    duckdb_connection.execute(f"copy ({query}) to '{tmp_path / name}' {options}")
    firn.run("append", "t", tmp_path / name, "--create")
    assert has_same_rows(duckdb_connection, query, firn.scan("t"))


WRITERS = {
    "int96": lambda table, output: pq.write_table(
        table, output, use_deprecated_int96_timestamps=True, store_schema=False
    ),
    "feather": lambda table, output: pyarrow.feather.write_feather(table, output, compression="lz4"),
    "polars parquet": lambda table, output: (
        pl.from_arrow(table).with_columns(pl.col("note").cast(pl.Categorical)).write_parquet(output)
    ),
    "polars stream": lambda table, output: pl.from_arrow(table).write_ipc_stream(output, compression="zstd"),
    "polars jsonl": lambda table, output: pl.from_arrow(table).write_ndjson(output),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_pyarrow_and_polars_output_loads_from_standard_input(firn, duckdb_connection, writer):
    output = io.BytesIO()
    WRITERS[writer](duckdb_connection.sql(NESTED_QUERY).to_arrow_table(), output)
    firn.run("append", "t", "--create", stdin=output.getvalue())
    assert has_same_rows(duckdb_connection, NESTED_QUERY, firn.scan("t"))


@pytest.mark.parametrize("format_", ["csv", "jsonl", "parquet"])
def test_duckdb_reads_scan_output(firn, duckdb_connection, tmp_path, format_):
    duckdb_connection.execute(f"copy ({FLAT_QUERY}) to '{tmp_path}/in.parquet'")
    firn.run("append", "t", tmp_path / "in.parquet", "--create")
    output = tmp_path / f"out.{format_}"
    output.write_bytes(firn.run("scan", "t", "--format", format_).stdout)
    source = f"read_csv('{output}', allow_quoted_nulls = false)" if format_ == "csv" else f"'{output}'"
    assert has_same_rows(duckdb_connection, FLAT_QUERY, duckdb_connection.sql(f"from {source}").to_arrow_table())


def test_geoparquet_from_duckdb_keeps_its_geometry(firn, duckdb_connection, tmp_path):
    duckdb_connection.execute(f"copy (select 'POINT (1 2)'::geometry as g) to '{tmp_path}/g.parquet'")
    firn.run("append", "t", tmp_path / "g.parquet", "--create")
    assert firn.metadata("t")["schemas"][-1]["fields"][0]["type"].startswith("geometry")
    assert firn.sql("select g from t") == [{"g": "POINT (1 2)"}]


def test_arrow_output_contains_no_bytes_of_filtered_rows(firn, tmp_path):
    notes = pa.table({"id": range(100), "note": [f"a long private note {i}" for i in range(100)]})
    pq.write_table(notes, tmp_path / "in.parquet")
    firn.run("append", "t", tmp_path / "in.parquet", "--create")
    output = firn.run("scan", "t", "--where", "id = 7", "--format", "arrow").stdout
    assert output.count(b"a long private note") == 1


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_pyarrow_verifies_the_checksums_of_firns_pages(firn, duckdb_connection, tmp_path, codec):
    duckdb_connection.execute(f"copy ({NESTED_QUERY}) to '{tmp_path / 't.parquet'}'")
    setting = f"write.parquet.compression-codec={codec}"
    firn.run("append", "t", tmp_path / "t.parquet", "--create", "--table-property", setting)
    (file,) = tmp_path.glob("**/data/*.parquet")
    assert has_same_rows(duckdb_connection, NESTED_QUERY, pq.read_table(file, page_checksum_verification=True))

    corrupted = bytearray(file.read_bytes())
    first_chunk = pq.read_metadata(file).row_group(0).column(0)
    corrupted[4 + first_chunk.total_compressed_size - 1] ^= 1
    with pytest.raises(OSError, match="CRC checksum"):
        pq.read_table(io.BytesIO(corrupted), page_checksum_verification=True)


@pytest.mark.parametrize("writer", ["pyarrow", "duckdb"])
def test_hive_partition_values_match_duckdb(firn, duckdb_connection, tmp_path, writer):
    query = """
        select i as id, ['eu', 'a/b=c %é+', null][1 + i % 3] as region, date '2024-01-30' + (i % 2)::int as day
        from range(6) r(i)"""
    directory = tmp_path / "hive"
    if writer == "pyarrow":
        pq.write_to_dataset(duckdb_connection.sql(query).to_arrow_table(), directory, partition_cols=["region", "day"])
    else:
        duckdb_connection.execute(f"copy ({query}) to '{directory}' (format parquet, partition_by (region, day))")
    firn.run("append", "t", *directory.glob("*/*/*.parquet"), "--create")
    assert firn.scan("t").schema.field("day").type == pa.date32()
    assert has_same_rows(
        duckdb_connection, f"select id, region, day from '{directory}/*/*/*.parquet' order by id", firn.scan("t")
    )
    assert has_same_rows(duckdb_connection, query, firn.scan("t"))


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_pandas_range_index_becomes_a_column(firn, tmp_path, method):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"v": ["a", "b", "c"]}, index=pd.RangeIndex(101, 104, name="order_no"))
    getattr(frame, method)(tmp_path / "orders")
    firn.run("append", "t", tmp_path / "orders", "--create")
    assert firn.sql("select order_no, v from t order by 1") == frame.reset_index().to_dict("records")


def test_non_finite_numbers_from_python_json_load(firn):
    lines = "\n".join(json.dumps({"id": i, "x": x}) for i, x in enumerate([math.nan, math.inf, -math.inf, 1.5]))
    firn.run("append", "t", "--create", stdin=lines.encode())
    assert str(firn.scan("t").sort_by("id")["x"].to_pylist()) == "[nan, inf, -inf, 1.5]"
