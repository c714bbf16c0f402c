"""Real engines and small stand-ins, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from uuid import uuid4

import httpx

from resources.stores.s3 import S3Bucket

CHECKOUT = Path(__file__).parents[2]
S3_KEYS = {"access_key_id": "dummy-key", "secret_access_key": "dummy-secret"}
_WRANGLER = CHECKOUT / ".tools/node/node_modules/.bin/wrangler"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).status_code < 500
    return False


@contextmanager
def running(command, **options):
    """A process group that ends with the block."""
    process = subprocess.Popen([str(part) for part in command], start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def http_server(respond):
    """Serves `respond(method, path, headers, body) -> (status, headers, body)`; None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def serve(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (reply := respond(self.command, self.path, self.headers, sent)) is None:
                self.close_connection = True
                return
            status, headers, body = reply
            with suppress(ConnectionError):
                self.send_response(status)
                length = {} if "Transfer-Encoding" in headers else {"Content-Length": len(body)}
                for name, value in (length | dict(headers)).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 512

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Workerd:
    """Cloudflare's own D1 and R2 engines, under `wrangler dev`."""

    BUCKETS = 8  # They cannot be created while it runs, so they are used in turn.

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.s3_endpoint = f"{self.url}/cdn-cgi/local/r2/s3"
        self._used = count()

    def new_database(self):
        return f"{self.url}/cdn-cgi/local/explorer/api/d1/database/db-{uuid4().hex}"

    def new_namespace(self):
        return f"{self.url}/cdn-cgi/local/explorer/api/storage/kv/namespaces/ns-{uuid4().hex}"

    def new_bucket(self):
        name, (key_id, secret) = f"bucket-{next(self._used) % self.BUCKETS}", S3_KEYS.values()
        with closing(S3Bucket(name, endpoint=self.s3_endpoint, key_id=key_id, secret=secret)) as bucket:
            bucket.delete([listed.key for listed in bucket.listing("")])
        return name


@contextmanager
def workerd_server(folder):
    keys = {"accessKeyId": S3_KEYS["access_key_id"], "secretAccessKey": S3_KEYS["secret_access_key"]}
    configuration = {
        "name": "engines",
        "main": "worker.js",
        "compatibility_date": "2026-01-01",
        "send_metrics": False,
        "d1_databases": [{"binding": "DB", "database_name": "db", "database_id": "db"}],
        "r2_buckets": [
            {"binding": f"B{n}", "bucket_name": f"bucket-{n}", "local_dev": {"experimental_s3_credentials": keys}}
            for n in range(Workerd.BUCKETS)
        ],
    }
    (folder / "wrangler.json").write_text(json.dumps(configuration))
    (folder / "worker.js").write_text("export default { fetch: () => new Response('up') };")
    with wrangler_dev(folder) as engine:
        yield engine


def _wrangler_options(folder):
    environment = {
        "PATH": f"{CHECKOUT / '.tools/conda/bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "CI": "1",
        "WRANGLER_SEND_METRICS": "false",
        "WRANGLER_SEND_ERROR_REPORTS": "false",
        "WRANGLER_HIDE_BANNER": "true",
        "CLOUDFLARE_CF_FETCH_ENABLED": "false",
    }
    return {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL}


def run_wrangler(folder, *arguments):
    subprocess.run([_WRANGLER, *arguments], check=True, timeout=120, **_wrangler_options(folder))


@contextmanager
def wrangler_dev(folder):
    """Serves the Worker in that folder."""
    engine = Workerd(port := free_port())
    command = [_WRANGLER, "dev", "--local", "--log-level", "warn"]
    command += ["--ip", "127.0.0.1", "--port", port, "--inspector-ip", "127.0.0.1", "--inspector-port", free_port()]
    with (
        (folder / "wrangler.log").open("w") as log,
        running(command, stdout=log, stderr=log, **_wrangler_options(folder)) as process,
    ):
        wait_until(lambda: process.poll() is not None or answers(engine.url), "workerd")
        assert process.poll() is None, (folder / "wrangler.log").read_text()
        yield engine
