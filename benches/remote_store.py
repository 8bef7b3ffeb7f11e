"""A read-only S3 server on loopback that delays each response and counts round trips."""

import asyncio
import io
import json
import threading
import time
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

import fastavro

BUCKET = "lake"


def relocate_metadata(table: Path) -> dict[str, bytes]:
    """Returns a local table's metadata files by object key, with every location rewritten to the bucket."""
    local_prefix = str(table)
    bucket_prefix = f"s3://{BUCKET}/{table.name}"
    files: dict[str, bytes] = {}

    def rewrite(path: Path, is_manifest_list: bool) -> int:
        key = f"{table.name}/metadata/{path.name}"
        if key not in files:
            reader = fastavro.reader(io.BytesIO(path.read_bytes()))
            records = cast(list[dict[str, Any]], list(reader))
            output = io.BytesIO()
            for record in records:
                if is_manifest_list:
                    record["manifest_length"] = rewrite(Path(record["manifest_path"]), False)
                    record["manifest_path"] = record["manifest_path"].replace(local_prefix, bucket_prefix)
                else:
                    record["data_file"]["file_path"] = record["data_file"]["file_path"].replace(
                        local_prefix, bucket_prefix
                    )
            header = {name: value for name, value in reader.metadata.items() if not name.startswith("avro.")}
            schema = json.loads(reader.metadata["avro.schema"])
            fastavro.writer(output, schema, records, codec="deflate", metadata=header)
            files[key] = output.getvalue()
        return len(files[key])

    text = (table / "metadata/v1.metadata.json").read_text()
    for snapshot in json.loads(text)["snapshots"]:
        rewrite(Path(snapshot["manifest-list"]), True)
    return files | {f"{table.name}/metadata/v1.metadata.json": text.replace(local_prefix, bucket_prefix).encode()}


class LatencyStore:
    """Serves tables from memory on a separate thread. It does minimal work, because it shares CPUs with the client."""

    def __init__(self, tables: set[Path], delay_seconds: float) -> None:
        self.delay_seconds = delay_seconds
        self.objects: dict[str, bytes] = {}
        for table in tables:
            files = (path for path in table.rglob("*") if path.is_file())
            self.objects |= {str(path.relative_to(table.parent)): path.read_bytes() for path in files}
            self.objects |= relocate_metadata(table)
        self.requests: list[tuple[float, str]] = []
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(loop.create_server(lambda: Connection(self), "127.0.0.1", 0, backlog=2048))
        self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def count_round_trips(self) -> int:
        """Returns the length of the longest chain of requests in which each started after the previous response."""
        count = 0
        response_time = 0.0
        for start_time, _ in self.requests:
            if start_time >= response_time:
                count = count + 1
                response_time = start_time + self.delay_seconds
        return count

    def build_response(self, method: str, target: str, byte_range: str) -> bytes:
        data = self.objects.get(unquote(target.partition("?")[0]).removeprefix(f"/{BUCKET}/"))
        if method not in ("GET", "HEAD") or data is None:
            return b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n"
        size = len(data)
        first, _, last = byte_range.removeprefix("bytes=").partition("-")
        start = int(first) if first else max(0, size - int(last or size))
        end = min(size, int(last) + 1) if first and last else size
        head = f"206 Partial Content\r\ncontent-range: bytes {start}-{end - 1}/{size}" if byte_range else "200 OK"
        head += f'\r\ncontent-length: {end - start}\r\netag: "1"\r\nlast-modified: Tue, 14 Nov 2023 22:13:20 GMT'
        return f"HTTP/1.1 {head}\r\n\r\n".encode() + (data[start:end] if method == "GET" else b"")


class Connection(asyncio.Protocol):
    def __init__(self, store: LatencyStore) -> None:
        self.store = store
        self.received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *heads, self.received = (self.received + data).split(b"\r\n\r\n")
        for head in heads:
            line, *headers = head.decode().split("\r\n")
            method, target, _ = line.split(" ")
            byte_range = next((header[6:].strip() for header in headers if header[:6].lower() == "range:"), "")
            self.store.requests.append((time.monotonic(), f"{method} {target} {byte_range}"))
            asyncio.get_running_loop().call_later(
                self.store.delay_seconds, self.send_response, method, target, byte_range
            )

    def send_response(self, method: str, target: str, byte_range: str) -> None:
        if not self.transport.is_closing():
            self.transport.write(self.store.build_response(method, target, byte_range))
