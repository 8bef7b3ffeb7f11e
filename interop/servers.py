#!/usr/bin/env python3
"""Real servers for the tests, on loopback: SeaweedFS (S3), PostgreSQL, Iceberg's Java REST catalog and Azurite.

    servers.py install            fetch what is missing; needs micromamba, Node.js 26, Maven 3.10 and Java 25
    servers.py run COMMAND...     install, start the servers, run COMMAND with FIRN_TEST_* set, and stop them

Programs are kept in $FIRN_SERVERS (default /var/tmp/firn-servers-UID). Data is deleted after each run.
"""

import base64
import contextlib
import email.utils
import hashlib
import hmac
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

CACHE = Path(os.environ.get("FIRN_SERVERS", f"/var/tmp/firn-servers-{os.getuid()}"))
REST_SOURCES = Path(__file__).resolve().parent / "servers_rest"
CONDA_PACKAGES = ["seaweedfs=4.18", "postgresql=18"]
AZURITE = "azurite@3.38.0"

HOST = "127.0.0.1"
BUCKET = "lake"
S3_KEY = "firn-test-key"
S3_SECRET = "firn-test-secret"
POSTGRES_PASSWORD = "firn-test-password"
AZURE_ACCOUNT = "firntest"
AZURE_KEY = base64.b64encode(b"firn-test-account-key").decode()
# PostgreSQL refuses to run as root.
POSTGRES_USER = "nobody" if os.getuid() == 0 else None
NO_PROXY_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def install_once(name: str, fingerprint: str, commands: list[list[str | Path]]) -> None:
    """Runs the commands that populate CACHE/name, unless they have already succeeded for this fingerprint."""
    marker_file = CACHE / f"{name}.installed"
    if marker_file.exists() and marker_file.read_text() == fingerprint:
        return
    print(f"installing {name} in {CACHE}", file=sys.stderr)
    shutil.rmtree(CACHE / name, ignore_errors=True)
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr)
    marker_file.write_text(fingerprint)


def install() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    conda: list[str | Path] = ["micromamba", "create", "-y", "-q", "-p", CACHE / "conda", "-c", "conda-forge"]
    install_once("conda", " ".join(CONDA_PACKAGES), [[*conda, *CONDA_PACKAGES]])
    npm: list[str | Path] = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts", "--prefix"]
    install_once("azurite", AZURITE, [[*npm, CACHE / "azurite", AZURITE]])
    pom = REST_SOURCES / "pom.xml"
    source = REST_SOURCES / "RestServer.java"
    jars = CACHE / "rest"
    fetch: list[str | Path] = ["mvn", "-q", "-B", "-f", pom, f"-DoutputDirectory={jars}"]
    fetch += ["dependency:copy-dependencies"]
    build: list[str | Path] = ["javac", "--release", "25", "-cp", f"{jars}/*", "-d", jars, source]
    install_once("rest", pom.read_text() + source.read_text(), [fetch, build])


def find_free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Servers(contextlib.ExitStack):
    """Owns the processes and their data."""

    def __init__(self) -> None:
        super().__init__()
        self.data = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="firn-servers-")))
        self.data.chmod(0o755)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: list[str | Path], user: str | None = None, **env: str) -> None:
        log = self.enter_context((self.data / f"{name}.log").open("wb"))
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.data, user=user, env=os.environ | env)
        self.processes[name] = process
        # SIGQUIT makes PostgreSQL stop its child processes. The other servers need no graceful shutdown.
        self.callback(process.wait)
        self.callback(process.send_signal, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)

    def wait_until(self, name: str, probe: Callable[[], object]) -> None:
        deadline = time.monotonic() + 180
        while self.processes[name].poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError, subprocess.CalledProcessError):
                probe()
                return
            time.sleep(0.3)
        sys.exit(f"{name} did not start:\n{(self.data / f'{name}.log').read_text()[-4000:]}")


def start_s3(servers: Servers) -> str:
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, find_free_ports(len(names)), strict=True))
    credentials = [{"accessKey": S3_KEY, "secretKey": S3_SECRET}]
    identity = {"name": "firn", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (servers.data / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (servers.data / "s3").mkdir()
    options = [f"-ip={HOST}", f"-ip.bind={HOST}", "-dir=s3", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    options += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=64"]
    options += [f"-{part}.localSocket={servers.data}/{part}.sock" for part in ("s3", "filer")]
    options += [f"-{name}={port}" for name, port in ports.items()]
    servers.start("s3", [CACHE / "conda/bin/weed", "server", *options])
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    put = ["curl", "-sf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{S3_KEY}:{S3_SECRET}"]
    put += ["-XPUT", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-o", os.devnull]
    servers.wait_until("s3", lambda: subprocess.run([*put, f"{endpoint}/{BUCKET}"], check=True))
    # The first write that is not stored inline blocks until a volume is allocated.
    first_write = [*put, "-d", "x" * 4096, f"{endpoint}/{BUCKET}/ready"]
    servers.wait_until("s3", lambda: subprocess.run(first_write, check=True))
    return endpoint


def start_postgres(servers: Servers) -> int:
    programs = CACHE / "conda/bin"
    data = servers.data / "postgres"
    [port] = find_free_ports(1)
    data.mkdir()
    if POSTGRES_USER:
        shutil.chown(data, POSTGRES_USER)
    (servers.data / "password").write_text(POSTGRES_PASSWORD)
    init: list[str | Path] = [programs / "initdb", "-D", data, "-U", "firn", "-E", "UTF8", "--no-locale", "--no-sync"]
    init += ["--auth=scram-sha-256", "--pwfile=password"]
    subprocess.run(init, check=True, user=POSTGRES_USER, cwd=servers.data, stdout=subprocess.DEVNULL)
    serve: list[str | Path] = [programs / "postgres", "-D", data, "-h", HOST, "-p", str(port), "-k", "", "-F"]
    servers.start("postgres", serve, POSTGRES_USER)
    is_ready: list[str | Path] = [programs / "pg_isready", "-q", "-h", HOST, "-p", str(port)]
    servers.wait_until("postgres", lambda: subprocess.run(is_ready, check=True))
    return port


def start_rest(servers: Servers, s3_endpoint: str, postgres_port: int) -> str:
    [port] = find_free_ports(1)
    properties = {
        "uri": f"jdbc:postgresql://{HOST}:{postgres_port}/postgres",
        "jdbc.user": "firn",
        "jdbc.password": POSTGRES_PASSWORD,
        "jdbc.schema-version": "V1",
        "warehouse": f"s3://{BUCKET}/rest",
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "client.region": "us-east-1",
        "s3.endpoint": s3_endpoint,
        "s3.path-style-access": "true",
        "s3.access-key-id": S3_KEY,
        "s3.secret-access-key": S3_SECRET,
    }
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{CACHE}/rest:{CACHE}/rest/*"]
    arguments = [str(port), *(f"{key}={value}" for key, value in properties.items())]
    servers.start("rest", [*java, "org.apache.iceberg.rest.RestServer", *arguments], AWS_EC2_METADATA_DISABLED="true")
    servers.wait_until("rest", lambda: NO_PROXY_OPENER.open(f"http://{HOST}:{port}/v1/config").close())
    return f"http://{HOST}:{port}"


def start_azure(servers: Servers) -> str:
    [port] = find_free_ports(1)
    options = ["--blobHost", HOST, "--blobPort", str(port), "--inMemoryPersistence", "--silent"]
    options += ["--disableTelemetry", "--skipApiVersionCheck"]
    program = CACHE / "azurite/node_modules/.bin/azurite-blob"
    servers.start("azure", [program, *options], AZURITE_ACCOUNTS=f"{AZURE_ACCOUNT}:{AZURE_KEY}")
    endpoint = f"http://{HOST}:{port}/{AZURE_ACCOUNT}"

    def create_container() -> None:
        headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        lines = ["PUT", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items())]
        lines += [f"/{AZURE_ACCOUNT}/{AZURE_ACCOUNT}/{BUCKET}", "restype:container"]
        signature = hmac.digest(base64.b64decode(AZURE_KEY), "\n".join(lines).encode(), hashlib.sha256)
        headers["Authorization"] = f"SharedKey {AZURE_ACCOUNT}:{base64.b64encode(signature).decode()}"
        request = urllib.request.Request(f"{endpoint}/{BUCKET}?restype=container", headers=headers, method="PUT")
        NO_PROXY_OPENER.open(request).close()

    servers.wait_until("azure", create_container)
    return f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};BlobEndpoint={endpoint}"


@contextlib.contextmanager
def start_servers() -> Iterator[dict[str, str]]:
    """Starts every server and yields the environment variables that locate them."""
    with Servers() as servers:
        s3_endpoint = start_s3(servers)
        postgres_port = start_postgres(servers)
        yield {
            "FIRN_TEST_S3_ENDPOINT": s3_endpoint,
            "FIRN_TEST_S3_KEY": S3_KEY,
            "FIRN_TEST_S3_SECRET": S3_SECRET,
            "FIRN_TEST_POSTGRES": f"postgresql://firn:{POSTGRES_PASSWORD}@{HOST}:{postgres_port}/postgres",
            "FIRN_TEST_REST": start_rest(servers, s3_endpoint, postgres_port),
            "FIRN_TEST_AZURE": start_azure(servers),
        }


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    match sys.argv[1:]:
        case ["install"]:
            install()
            return 0
        case ["run", *command] if command:
            install()
            with start_servers() as variables:
                return subprocess.run(command, env=os.environ | variables, check=False).returncode
        case _:
            print(__doc__, file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
