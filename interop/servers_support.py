"""Helpers for the tests on real servers, which are skipped unless they run under `servers.py run`."""

import contextlib
import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest
from conftest import Firn

REGION = "us-east-1"


def get_server_setting(name: str) -> str:
    return os.environ.get(f"FIRN_TEST_{name}") or pytest.skip("needs servers: see interop/servers.py")


def generate_unique_name() -> str:
    return f"n{uuid.uuid4().hex}"


def s3_properties() -> dict[str, str]:
    return {
        "s3.endpoint": get_server_setting("S3_ENDPOINT"),
        "s3.region": REGION,
        "s3.access-key-id": get_server_setting("S3_KEY"),
        "s3.secret-access-key": get_server_setting("S3_SECRET"),
    }


def s3_environment(**overrides: str) -> dict[str, str]:
    keys = {"AWS_ACCESS_KEY_ID": get_server_setting("S3_KEY"), "AWS_SECRET_ACCESS_KEY": get_server_setting("S3_SECRET")}
    return {"AWS_ENDPOINT_URL": get_server_setting("S3_ENDPOINT"), **keys, **overrides}


@contextlib.contextmanager
def start_tls_proxy(url: str, directory: Path) -> Iterator[tuple[str, str]]:
    """Starts a TLS proxy for a loopback server. Yields its HTTPS URL and its self-signed certificate file."""
    key = directory / "key.pem"
    certificate = directory / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class ProxyHandler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as upstream,
            ):
                while True:
                    source = select.select([client, upstream], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    (upstream if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ProxyHandler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_address[1]}", str(certificate)
        finally:
            proxy.shutdown()


def select_ids(firn: Firn, table: str) -> list[int]:
    return [row["id"] for row in firn.sql(f"select id from {table} order by id")]


def check_alternating_writes(firn: Firn, catalog: Any) -> None:
    """Firn and a PyIceberg catalog alternately change one table, and each must see the other's changes."""
    namespace = generate_unique_name()
    firn.sql(f"""
        create namespace {namespace};
        create table {namespace}.t (id bigint, kind string) partitioned by (kind);
        insert into {namespace}.t values (1, 'a b#%'), (2, 'b');
    """)
    table = catalog.load_table((namespace, "t"))
    table.append(pa.table({"id": [3], "kind": ["c"]}))
    with table.update_schema() as update:
        update.rename_column("kind", "category")

    firn.sql(f"""
        alter table {namespace}.t add column score double;
        update {namespace}.t set score = id / 2.0 where category <> 'b';
        delete from {namespace}.t where id = 2;
        alter table {namespace}.t rename to {namespace}.renamed;
        create table {namespace}.copied as select * from {namespace}.renamed;
    """)
    expected = [{"id": 1, "category": "a b#%", "score": 0.5}, {"id": 3, "category": "c", "score": 1.5}]
    assert sorted(catalog.list_tables(namespace)) == [(namespace, "copied"), (namespace, "renamed")]
    for name in ("copied", "renamed"):
        assert catalog.load_table((namespace, name)).scan().to_arrow().sort_by("id").to_pylist() == expected

    catalog.create_namespace((namespace, "inner"))
    catalog.create_table((namespace, "inner", "theirs"), pa.schema({"id": pa.int64()})).append(pa.table({"id": [7]}))
    firn.sql(f"insert into {namespace}.inner.theirs values (8); drop table {namespace}.copied purge")
    assert select_ids(firn, f"{namespace}.inner.theirs") == [7, 8]
    assert not catalog.table_exists((namespace, "copied"))
