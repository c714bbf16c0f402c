"""The real server's processes: what they listen on, and how they end."""

import os
import stat
import time
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.command import EDGEKEEPER
from tests.support.servers import free_port, http_server, wait_until
from tests.support.ui import launching, ui


def all_end(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return wait_until(lambda: not any(map(is_alive, processes)), "every process to end", 30)


def test_one_guarded_port_serves_it_and_sigterm_lets_a_run_finish(edgekeeper, tmp_path):
    with ui(EDGEKEEPER, tmp_path, os.environ) as server, httpx.Client(base_url=server.origin) as browser:
        assert server.link == f"{server.origin}/?token={(tmp_path / '.edgekeeper/ui-token').read_text().strip()}"
        assert browser.post("/graphql", json={"query": launching("probe_report")}).status_code == 401
        page = browser.get(server.link, follow_redirects=True)
        assert (page.status_code, page.headers["X-Frame-Options"]) == (200, "DENY")
        assert 'edgekeeper_scrape_success{half="fleet"} 1.0' in browser.get("/metrics").text
        for path in ("/graphql", "/graphql%0A"):
            assert browser.get(path, params={"query": launching("probe_report")}).status_code == 405
        socket = {"uri": f"ws{server.origin[4:]}/graphql", "subprotocols": ["graphql-ws"]}
        socket["additional_headers"] = {"Authorization": f"Bearer {server.token}"}
        with connect(**socket, origin=server.origin) as ours:
            ours.send('{"type": "connection_init"}')
            assert "connection_ack" in ours.recv()
        with pytest.raises(InvalidStatus, match="403"):
            connect(**socket, origin="https://page.example")
        assert server.runs("probe_report") == []

        sockets = [each for process in server.family() for each in process.net_connections("all")]
        assert {f"http://{s.laddr.ip}:{s.laddr.port}" for s in sockets if s.status == "LISTEN"} == {server.origin}
        [code_socket] = {Path(each.laddr) for each in sockets if str(each.laddr).endswith("/code")}
        assert stat.S_IMODE(code_socket.parent.stat().st_mode) == 0o700
        assert "running already" in edgekeeper("ui", status=2).stderr

        assert server.graphql(launching("probe_report"))["launchRun"]["__typename"] == "LaunchRunSuccess"
        wait_until(lambda: server.runs("probe_report") != ["QUEUED"], "the daemon to start the run")
        family = server.family()
        server.process.terminate()
        assert server.process.wait(120) == 0
        assert all_end(family)
    assert "Traceback" not in server.log.read_text()
    assert server.token not in server.log.read_text()
    assert not code_socket.parent.exists()
    assert server.recorded_runs("probe_report") == ["SUCCESS"]


@pytest.mark.real
def test_a_process_that_dies_is_started_again_and_none_outlives_the_supervisor(tmp_path):
    with ui(EDGEKEEPER, tmp_path, os.environ) as server:
        daemon = server.child("daemon")
        server.child("web server").kill()
        wait_until(lambda: "The web server was killed" in server.log.read_text(), "the message")
        assert server.runs("probe_report") == []
        assert server.child("daemon") == daemon
        family = server.family()
        server.process.kill()
        assert all_end(family)


@pytest.mark.real
def test_sigterm_cancels_a_run_that_would_go_on(tmp_path):
    pages = []

    def endless_pages(*request):
        pages.append(time.sleep(1))
        return 200, {}, b'{"servers": [], "metadata": {"nextCursor": "%d"}}' % len(pages)

    with (
        http_server(endless_pages) as registry,
        ui(EDGEKEEPER, tmp_path, os.environ | {"EDGEKEEPER_REGISTRY__URL": registry}) as server,
    ):
        server.graphql(launching("registry_sync"))
        wait_until(lambda: pages, "the run's first request")
        family = server.family()
        server.process.terminate()
        assert server.process.wait(120) == 0
        assert all_end(family)
    assert server.recorded_runs("registry_sync") == ["CANCELED"]


def test_a_mistake_that_the_daemon_finds_gets_one_line(edgekeeper, tmp_path):
    (tmp_path / "edgekeeper.toml").write_text('[[server]]\nurl = "not a URL"\n')
    (line,) = edgekeeper("ui", "--port", str(free_port()), status=2).stderr.splitlines()
    assert "[[server]]" in line
