#!/usr/bin/env python3
"""Benchmarks Firn, DuckDB and Polars on tables of workloads.py, behind an S3 server with 30 ms of latency.

Each run is a new process that is given the table's metadata file, and the first run's result is verified. Firn's time
includes process startup; a peer's does not. By default both peers limit concurrent requests by the core count, so each
also runs tuned, with a higher limit. `firn by directory` must first locate the metadata file.
"""

import os
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import harness
import race
import scan_peers
import workloads
from remote_store import BUCKET, LatencyStore
from scan_peers import Query, get_metadata_file

KEY = "bench"
SECRET = "bench"
REGION = "us-east-1"
QUERIES = ["evolved-lookup", "small-files-full", "small-files-narrow"]
ENGINES = "firn scan,firn sql,firn by directory,duckdb,duckdb tuned,polars,polars tuned"
POLARS_LIMITS = ["CONCURRENCY_BUDGET", "MAX_CONCURRENT_SCANS", "NUM_READERS_PRE_INIT", "ROW_GROUP_PREFETCH_SIZE"]


class DuckDb(scan_peers.DuckDb):
    def __init__(self, address: str, max_requests: int) -> None:
        super().__init__("httpfs")
        if max_requests:
            self.connection.execute(f"set threads = {min(max_requests, 128)}")
        self.connection.execute(
            f"create secret (type s3, key_id '{KEY}', secret '{SECRET}', region '{REGION}', "
            f"endpoint '{address}', url_style 'path', use_ssl false)"
        )


class Polars(scan_peers.Polars):
    def __init__(self, address: str, max_requests: int) -> None:
        if max_requests:
            os.environ.update(
                {f"POLARS_{limit}": str(max_requests) for limit in POLARS_LIMITS}, PYICEBERG_MAX_WORKERS="32"
            )
        super().__init__()
        self.settings = {"s3.endpoint": f"http://{address}", "s3.region": REGION}
        self.settings |= {"s3.access-key-id": KEY, "s3.secret-access-key": SECRET}

    def scan(self, query: Query) -> Any:
        table = import_module("pyiceberg.table").StaticTable.from_metadata(get_metadata_file(query), self.settings)
        return import_module("polars").scan_iceberg(table, storage_options=self.settings)


def main() -> None:
    parser = harness.build_parser(__doc__)
    parser.add_argument("--engines", default=ENGINES)
    parser.add_argument("--tuned-requests", type=int, default=512, help="concurrent request limit of a tuned peer")
    parser.add_argument("--delay-ms", type=float, default=30)
    parser.add_argument("--trace", action="store_true", help="print the first requests of each engine")
    options = parser.parse_args()
    queries = workloads.load_queries(options, *(name for name in QUERIES if options.only in name))
    store = LatencyStore({Path(query["table"]) for query in queries}, options.delay_ms / 1000)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "FIRN_"))}
    env |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": REGION, "AWS_ALLOW_HTTP": "true"}
    env |= {"AWS_ENDPOINT_URL": f"http://{store.address}", "AWS_EC2_METADATA_DISABLED": "true"}
    round_trips: dict[str, int] = {}

    def run_once(name: str, query: Query, should_verify: bool) -> float:
        store.requests.clear()
        engine, _, variant = name.partition(" ")
        if engine != "firn":
            command = [
                sys.executable,
                __file__,
                "--peer",
                engine,
                store.address,
                options.tuned_requests * bool(variant),
            ]
            seconds = race.time_peer(command, query, should_verify, env=env, timeout=180)
        elif variant == "by directory":
            seconds = race.time_firn(options.firn, "scan", query, should_verify, env=env)
        else:
            seconds = race.time_firn(
                options.firn, variant, query | {"table": get_metadata_file(query)}, should_verify, env=env
            )
        # A run that verifies its result reads the table twice.
        round_trips[name] = store.count_round_trips() // (1 + should_verify)
        for start_time, request in store.requests[: 50 * options.trace]:
            print(f"{name} {1000 * (start_time - store.requests[0][0]):6.0f} ms  {request}")
        return seconds

    for local_query in queries:
        query = local_query | {"table": f"s3://{BUCKET}/{Path(local_query['table']).name}"}
        engines = {name: partial(run_once, name, query) for name in options.engines.split(",")}
        harness.print_report(query["name"], harness.run_benchmark(engines, options.runs))
        print(f"{'  round trips':24}", " | ".join(f"{name} {count}" for name, count in round_trips.items()), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        peer = {"duckdb": DuckDb, "polars": Polars}[sys.argv[2]](sys.argv[3], int(sys.argv[4]))
        scan_peers.run_query(peer, len(sys.argv) > 5)
    else:
        main()
