"""Buckets of invented objects, on MinIO or in a folder, which are built once and kept under .tools/bench."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote

import httpx
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from filelock import FileLock

from benchmarks.storage.orders import PREFIX, invent_orders
from orchestration.demo.bucket import invent_objects
from resources.clock import from_iso
from resources.digest import digest
from tests.support.servers import CHECKOUT, S3_KEYS, answers, free_port, running, wait_until

STORES = CHECKOUT / ".tools/bench"

_NOW = from_iso("2099-01-01")  # So that nothing in a kept store expires.
_DIFFERENT_BODIES = 2000
_LINKS_PER_FILE = 50_000  # ext4 allows 65,000.


class Served(NamedTuple):
    bucket: str
    port: int


def built_in_bucket(size):
    """Size 1 is the real bucket's 18,407 objects."""
    shape = digest(list(islice(invent_objects(1, 0, _NOW), 0, None, 10)))
    return _minio(f"size-{size}", shape, invent_objects(size, 0, _NOW))


def orders_bucket(count):
    return _minio(f"orders-{count}", digest(list(invent_orders(100))), invent_orders(count))


def orders_folder(count):
    def fill(folder):
        (folder / "data" / PREFIX).mkdir(parents=True)
        for key, body in invent_orders(count):
            (folder / "data" / key).write_bytes(body)

    return _kept(f"folder-{count}", digest(list(invent_orders(100))), fill) / "data"


def _kept(name, shape, fill):
    folder = STORES / name
    built = folder / "built.json"
    with FileLock(STORES / f"{name}.lock"):
        if not (built.exists() and json.loads(built.read_text())["shape"] == shape):
            print(f"Building {folder}, once.", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            built.write_text(json.dumps({"shape": shape}))
    return folder


@contextmanager
def _minio(bucket, shape, objects):
    """Each bucket has a server of its own, as MinIO scans all that it has."""

    def fill(folder):
        with minio_server(folder) as port:
            _fill(f"http://127.0.0.1:{port}/{bucket}", folder / "data" / bucket, objects)

    with minio_server(_kept(bucket, shape, fill)) as port:
        yield Served(bucket, port)


@contextmanager
def minio_server(folder):
    program = shutil.which("minio", path=f"{CHECKOUT / '.tools/conda/bin'}{os.pathsep}{os.environ['PATH']}")
    if not program:
        sys.exit("This benchmark needs `minio` on the PATH, such as conda-forge's minio-server.")
    (folder / "data").mkdir(parents=True, exist_ok=True)
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": S3_KEYS["access_key_id"],
        "MINIO_ROOT_PASSWORD": S3_KEYS["secret_access_key"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_SCANNER_SPEED": "slowest",
        "MINIO_API_REQUESTS_MAX": "4096",
        "MINIO_DRIVE_SYNC": "off",
        "MINIO_API_ODIRECT": "off",
    }
    port = free_port()
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with (
        (folder / "minio.log").open("w") as log,
        running(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        ready = f"http://127.0.0.1:{port}/minio/health/cluster"
        wait_until(lambda: process.poll() is not None or answers(ready), "MinIO")
        assert process.poll() is None, (folder / "minio.log").read_text()
        yield port


def create_bucket(url):
    with httpx.Client(trust_env=False, timeout=120) as client:
        _put(client, f"{url}/", b"")


def _put(client, url, body):
    request = AWSRequest("PUT", url, data=body)
    S3SigV4Auth(Credentials(*S3_KEYS.values()), "s3", "us-east-1").add_auth(request)
    client.put(request.url, content=body, headers=dict(request.headers)).raise_for_status()


def _fill(url, directory, objects):
    """MinIO keeps a small object in one file, `xl.meta`, that does not hold its key: a hard link is a copy."""
    create_bucket(url)
    originals, uses = {}, {}
    objects = enumerate(objects)
    with httpx.Client(trust_env=False, timeout=120) as client, ThreadPoolExecutor(8) as pool:

        def put(key, body):
            _put(client, f"{url}/{quote(key)}", body)

        while batch := list(islice(objects, 20_000)):
            uploads, links = {}, {}
            for number, (key, body) in batch:
                like = _stand_in(number, key, body)
                uses[like] = uses.get(like, -1) + 1
                if uses[like] % _LINKS_PER_FILE:
                    links[key] = originals[like]
                else:
                    originals[like], uploads[key] = key, body
            list(pool.map(put, uploads, uploads.values()))
            for key, original in links.items():
                (directory / key).mkdir(parents=True, exist_ok=True)
                if not (directory / key / "xl.meta").exists():
                    (directory / key / "xl.meta").hardlink_to(directory / original / "xl.meta")


def _stand_in(number, key, body):
    """Objects with the same answer share a body. Nothing refers to what a log, an order or an article says."""
    if key.startswith(PREFIX):
        return PREFIX, number % _DIFFERENT_BODIES
    if key.startswith(("llmlogs/", "minelogs/")):
        return key.partition("/")[0], number % 100
    return ("article", number % _DIFFERENT_BODIES) if "/articles/" in key and key.endswith(".json") else body
