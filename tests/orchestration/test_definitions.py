"""What it costs to load the product."""

import subprocess
import sys

import pytest

from tests.support.servers import CHECKOUT

HEAVY = "print(sorted({'dagster', 'sqlalchemy', 'pandas', 'boto3'} & sys.modules.keys()))"


def python(program, folder, **environment):
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.parametrize("environment", [{}, {"EDGEKEEPER_BUCKET": "s3://app", "EDGEKEEPER_DB__CORE": "d1://abc"}])
def test_the_definitions_load_without_the_network_pandas_or_boto3(tmp_path, environment):
    program = f"""
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
import dagster
from orchestration.definitions import defs
defs = defs()
dagster.Definitions.validate_loadable(defs)
assert all("dagster/max_runtime" in job.tags for job in defs.resolve_all_job_defs() if not job.name.startswith("__"))
{HEAVY}
"""
    assert python(program, tmp_path, **environment) == "['dagster', 'sqlalchemy']"
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_starts_without_a_heavy_library(tmp_path):
    assert python(f"import sys, orchestration.cli.app; {HEAVY}", tmp_path) == "[]"


def test_the_workspace_file_loads():
    command = [sys.executable, "-m", "dagster", "definitions", "validate", "--workspace", "workspace.yaml"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_backfill_imports_neither_the_other_jobs_nor_what_only_adds_colour(tmp_path):
    (tmp_path / "bucket").mkdir()
    program = """
import contextlib, io, sys
from orchestration.cli.app import main
for sys.argv[1:] in (["init"], ["backfill"]):
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(said := io.StringIO()):
        main()
unneeded = {"orchestration.builder", "assets.fleet.ledger", "pandas", "boto3", "aiohttp", "rich", "pygments"}
print("Run " in said.getvalue(), sorted(unneeded & sys.modules.keys()))
"""
    assert python(program, tmp_path, EDGEKEEPER_BUCKET="bucket") == "True []"
