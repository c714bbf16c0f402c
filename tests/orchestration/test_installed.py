"""The package as users install it: away from the checkout, in a folder with an `assets` and a `jobs` of their own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.servers import CHECKOUT, wait_until
from tests.support.ui import ui

pytestmark = pytest.mark.real

PACKAGES = ("orchestration", "jobs", "assets", "resources")
_OFFLINE = (
    "--quiet",
    "--no-deps",
    "--no-index",
    "--no-build-isolation",
    "--no-cache-dir",
    "--disable-pip-version-check",
)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, what):
    """The libraries are borrowed from this environment. Its link to the checkout is a .pth file, which is not read."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    run(folder / "bin/python", "-m", "pip", "install", "--ignore-installed", *_OFFLINE, what, cwd=folder)
    files = (file for name in PACKAGES for file in (packages / name).rglob("*") if "__pycache__" not in file.parts)
    return {file.relative_to(packages) for file in files if file.is_file()}


def test_the_wheel_and_the_git_url_both_work(tmp_path):
    source, theirs = tmp_path / "source", tmp_path / "their app"
    for name in PACKAGES:
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        (theirs / name).mkdir(parents=True)
        (theirs / name / "__init__.py").write_text("raise SystemExit('their own package was imported')")
    expected = {file.relative_to(source) for file in source.rglob("*/*") if file.is_file()}
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    outside_git = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]):
        run(*git, *arguments, cwd=source, env=outside_git)
    run(sys.executable, "-m", "pip", "wheel", *_OFFLINE, source, cwd=tmp_path)
    assert install(tmp_path / "wheel", next(tmp_path.glob("*.whl"))) == expected
    assert install(tmp_path / "git", f"git+{source.as_uri()}") == expected
    shutil.rmtree(source)

    demo = json.loads(run(tmp_path / "wheel/bin/edgekeeper", "demo", "--small", "--no-ui", "--json", cwd=theirs))
    assert demo["rows"]
    assert demo["round"]["signed"]

    query = "{ repositoriesOrError { ... on RepositoryConnection { nodes { jobs { name } location { name } } } } }"
    with ui(tmp_path / "git/bin/edgekeeper", theirs, os.environ) as server:

        def repositories():
            return server.graphql(query)["repositoriesOrError"].get("nodes")

        [repository] = wait_until(repositories, "the code location")
        assert server.child("daemon").cmdline()[0].startswith(str(tmp_path / "git"))
    assert {"probe_round", "housekeeping"} <= {job["name"] for job in repository["jobs"]}
