import operator
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from resources.processes import is_running
from resources.worker_pool import WorkerError, WorkerPool
from tests.support.servers import wait_until


@pytest.fixture
def pool():
    """Its tasks are the numbers that 12 is to be divided by."""
    with closing(WorkerPool(partial(partial, operator.floordiv, 12), 2)) as pool:
        yield pool


def test_results_come_in_order_and_few_tasks_are_taken_ahead(pool):
    tasks = iter(range(1, 13))
    results = pool.map(tasks)

    assert (next(results), operator.length_hint(tasks)) == (12, 9)
    assert list(results) == [6, 4, 3, 2, 2, 1, 1, 1, 1, 1, 1]


def test_results_that_were_not_taken_do_not_pass_for_later_ones(pool):
    with closing(pool.map([1, 2, 3])) as results:
        next(results)

    assert list(pool.map([12, 6])) == [1, 2]


def test_a_task_that_raises_is_named_by_its_kind_alone(pool):
    with pytest.raises(WorkerError, match=r"^ZeroDivisionError$"):
        list(pool.map([1, 0, 3]))

    assert list(pool.map([4])) == [3]


def test_workers_do_not_run_the_callers_script_and_end_when_it_is_killed(tmp_path):
    (tmp_path / "resources").mkdir()
    (tmp_path / "resources/__init__.py").write_text("raise SystemExit")
    (tmp_path / "scripts").mkdir()
    (script := tmp_path / "scripts/caller.py").write_text(
        "from functools import partial\nfrom resources.worker_pool import WorkerPool\n"
        "pool = WorkerPool(partial(partial, abs), 2)\nprint(*pool.map([-1, -2]), flush=True)\ninput()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, text=True, **pipes) as caller:
        assert caller.stdout.readline() == "1 2\n"
        workers = psutil.Process(caller.pid).children()
        caller.kill()

    assert len(workers) == 2
    wait_until(lambda: not any(is_running(worker.pid, time.time()) for worker in workers), "the workers' end")
