"""Firn reads Parquet files from pyarrow, in layouts that Firn's writer never produces."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog

ROW_COUNT = 6000


def generate_rows():
    rng = random.Random(7)

    def generate_list(item):
        return rng.choice([None, [], [item() for _ in range(rng.choice([1, 3, 90]))]])

    def generate_word():
        return rng.choice([None, "", "é" * rng.randrange(80)])

    return pa.table(
        {
            "id": range(ROW_COUNT),
            "words": [generate_list(generate_word) for _ in range(ROW_COUNT)],
            "grid": [generate_list(lambda: rng.choice([None, [], [rng.random(), None]])) for _ in range(ROW_COUNT)],
            "flag": [rng.choice([None, True, False]) for _ in range(ROW_COUNT)],
        }
    )


@pytest.mark.parametrize(
    "layout",
    [
        # Without an index, a list may start in one version 1 page and end in another.
        {"write_page_index": False, "compression": "snappy"},
        {"write_page_index": False, "compression": "gzip", "use_dictionary": False},
        {"write_page_index": True, "compression": "zstd", "write_page_checksum": True},
        {"data_page_version": "2.0", "compression": "zstd"},
    ],
    ids=str,
)
def test_small_pages_round_trip(firn, tmp_path, layout):
    written = generate_rows()
    file = tmp_path / "rows.parquet"
    pq.write_table(written, file, data_page_size=300, write_batch_size=37, **layout)
    catalog = SqlCatalog("test", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("default")
    table = catalog.create_table("default.t", written.schema)
    table.add_files([f"file://{file}"])

    assert firn.scan(table.metadata_location).to_pylist() == written.to_pylist()
    selected_ids = [0, 1, 2500, 2900, ROW_COUNT - 1]
    actual = firn.scan(table.metadata_location, "--where", f"id in {tuple(selected_ids)}")
    assert actual.to_pylist() == written.take(selected_ids).to_pylist()
