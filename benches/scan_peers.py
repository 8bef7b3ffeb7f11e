"""The peers that scan a table from Python.

`scan_peers.py NAME [check]` times one peer on the JSON query from standard input.
"""

import json
import sys
from collections import deque
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import harness
import pyarrow.compute as pc

# Keys: name, table, columns, among (a column and its IN values), planned (the expected file count of a planning-only
# query), and the expected rows and id_sum.
Query = dict[str, Any]


def get_metadata_file(query: Query) -> str:
    return f"{query['table']}/metadata/v1.metadata.json"


def build_condition(query: Query) -> str:
    if not query["among"]:
        return "true"
    column, values = query["among"]
    return f"{column} = {values[0]!r}" if len(values) == 1 else f"{column} in {tuple(values)!r}"


def build_select(query: Query, source: str) -> str:
    return f"select {', '.join(query['columns'] or ['*'])} from {source} where {build_condition(query)}"


class Peer:
    """`read_batches` returns the rows for verification. `drain` is timed, and decodes them as cheaply as possible."""

    def read_batches(self, query: Query) -> Iterable[Any]:
        raise NotImplementedError

    def drain(self, query: Query) -> None:
        deque(self.read_batches(query), maxlen=0)


class DuckDb(Peer):
    def __init__(self, *extensions: str) -> None:
        self.connection = harness.connect_duckdb(*extensions)
        self.connection.execute("set preserve_insertion_order = false")

    def read_batches(self, query: Query) -> Iterable[Any]:
        return self.connection.execute(
            build_select(query, f"iceberg_scan('{get_metadata_file(query)}')")
        ).to_arrow_reader(122_880)

    def drain(self, query: Query) -> None:
        self.connection.execute(
            "explain analyze " + build_select(query, f"iceberg_scan('{get_metadata_file(query)}')")
        ).fetchall()


class Polars(Peer):
    def __init__(self) -> None:
        for module in ("polars", "polars_iceberg", "pyiceberg.io.pyarrow", "pyiceberg.table"):
            import_module(module)

    def scan(self, query: Query) -> Any:
        return import_module("polars").scan_iceberg(get_metadata_file(query))

    def read_frames(self, query: Query) -> Iterable[Any]:
        import polars as pl

        frame = self.scan(query)
        if query["among"]:
            column = pl.col(query["among"][0])
            values = query["among"][1]
            frame = frame.filter(column == values[0] if len(values) == 1 else column.is_in(values))
        return frame.select(query["columns"] or pl.all()).collect_batches(maintain_order=False)

    def read_batches(self, query: Query) -> Iterable[Any]:
        return (frame.select("event_id").to_arrow() for frame in self.read_frames(query))

    def drain(self, query: Query) -> None:
        deque(self.read_frames(query), maxlen=0)


class PyIceberg(Peer):
    def __init__(self) -> None:
        import_module("pyiceberg.io.pyarrow")

    def read_batches(self, query: Query) -> Iterable[Any]:
        from pyiceberg.table import StaticTable

        scan = StaticTable.from_metadata(get_metadata_file(query)).scan(
            build_condition(query), tuple(query["columns"] or ["*"])
        )
        return scan.to_arrow_batch_reader()


class ClickHouse(Peer):
    def __init__(self) -> None:
        self.connection = import_module("chdb").connect()
        self.connection.query("select 1")

    def read_batches(self, query: Query) -> Iterable[Any]:
        return self.connection.send_query(
            build_select(query, f"icebergLocal('{query['table']}')"), "Arrow"
        ).record_batch()

    def drain(self, query: Query) -> None:
        self.connection.query(build_select(query, f"icebergLocal('{query['table']}')"), "Null")


PEERS: dict[str, type[Peer]] = {"duckdb": DuckDb, "polars": Polars, "pyiceberg": PyIceberg, "clickhouse": ClickHouse}


def compute_totals(batches: Iterable[Any]) -> tuple[int, int]:
    parts = [(batch.num_rows, pc.sum(batch.column("event_id")).as_py() or 0) for batch in batches]
    return sum(n for n, _ in parts), sum(s for _, s in parts)


def run_query(peer: Peer, should_verify: bool) -> None:
    """Prints the elapsed seconds and, if `should_verify`, the row count and the sum of `event_id`."""
    query = json.load(sys.stdin)
    print(
        harness.measure_seconds(lambda: peer.drain(query)),
        *(compute_totals(peer.read_batches(query)) if should_verify else ()),
    )


if __name__ == "__main__":
    run_query(PEERS[sys.argv[1]](), len(sys.argv) > 2)
