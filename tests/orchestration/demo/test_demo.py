"""The demo and the UI, as a newcomer starts them."""

import re
import subprocess

import httpx
import psutil

from tests.support.command import EDGEKEEPER, Command
from tests.support.pages import text_of
from tests.support.servers import answers, free_port, http_server, running, wait_until


def graphql(port, query):
    return httpx.post(f"http://127.0.0.1:{port}/graphql", json={"query": query}, trust_env=False, timeout=60).json()[
        "data"
    ]


def test_the_demo_ignores_every_setting_and_opens_the_ui_with_its_history(tmp_path):
    contacted, port = [], free_port()
    with http_server(lambda *request: contacted.append(request)) as url:
        lines = [f"EDGEKEEPER_DB__{name}={url}/d1/database/x" for name in ("CORE", "OPS")]
        lines += ["EDGEKEEPER_BUCKET=s3://app", f"EDGEKEEPER_R2__ENDPOINT={url}", f"EDGEKEEPER_SIGNER__URL={url}"]
        (tmp_path / ".env").write_text("\n".join([*lines, "EDGEKEEPER_HOME=real", "DAGSTER_HOME=real"]))
        command = [EDGEKEEPER, "demo", "--small", "--port", port]
        with (
            (log := tmp_path / "log").open("w") as output,
            running(command, cwd=tmp_path, stdout=output, stderr=subprocess.STDOUT) as demo,
        ):
            wait_until(lambda: demo.poll() is not None or "The UI is at" in log.read_text(), "the UI", 300)
            assert demo.poll() is None, log.read_text()
            runs = graphql(port, "{ runsOrError { ... on Runs { results { jobName status } } } }")
            assert {"backfill", "audit", "reconcile", "probe_round"} <= {
                run["jobName"] for run in runs["runsOrError"]["results"] if run["status"] == "SUCCESS"
            }
            assert len(graphql(port, "{ assetNodes { id } }")["assetNodes"]) > 40
            overview = text_of(httpx.get(f"http://127.0.0.1:{port}/edgekeeper/", trust_env=False, timeout=60).text)
            assert re.search("tides.+Down since.+1 conflict to settle.+invoices.+drifted.+invites Its gate", overview)
            family = psutil.Process(demo.pid).children(recursive=True)
            listening = [
                c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in {p.pid for p in family}
            ]
            assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
            assert "running" in Command(tmp_path)("demo", "--no-ui", status=2).stderr

            demo.terminate()
            assert demo.wait(120) == 0
            wait_until(lambda: not answers(f"http://127.0.0.1:{port}"), "the UI to stop")
    story = log.read_text()
    assert "Red: d1/core/articles: 1 missing, 2 different, 1 extra" in story
    assert "21 jobs, 21 runs" in story
    assert re.search(r"  (\d\d) of \1 pass\.", story)
    assert (contacted, sorted(path.name for path in tmp_path.iterdir())) == ([], [".edgekeeper-demo", ".env", "log"])


def test_the_demo_empties_no_folder_of_someone_elses(edgekeeper, tmp_path):
    (kept := tmp_path / ".edgekeeper-demo/bucket/mine").parent.mkdir(parents=True)
    kept.touch()
    assert "not the demo's" in edgekeeper("demo", "--no-ui", status=2).stderr
    assert kept.exists()
