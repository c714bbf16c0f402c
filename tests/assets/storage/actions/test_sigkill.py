"""A real SIGKILL before and after each write of a reconcile, to the app's database or to `ops`."""

import subprocess
import sys
from itertools import count

from tests.support.migration import ADA, article
from tests.support.servers import CHECKOUT

DOOMED_RUN = """
import itertools, os, signal, sys
from resources.clock import wall_clock
from resources.settings import load_settings
from tests.support.migration import Migration

migration, steps = Migration(load_settings(), wall_clock), itertools.count(1)

def step(statements):
    is_write = any(sql.startswith(("INSERT", "UPDATE", "DELETE")) for sql, _ in statements)
    if is_write and next(steps) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)

for database in migration.databases.values():
    database.before = database.after = step
migration.reconcile("invites", confirm={"invites": 1})
"""


def test_the_next_run_converges_wherever_the_last_was_killed(migration, settings):
    m = migration
    m.put(f"{ADA}articles/a.json", article(), settled=False)
    for code in ("KEPT", "N0"):
        m.put(f"invites/{code}", {"owner": ADA, "ts": 0}, settled=False)
    m.backfill()
    for step in count(1):
        m.remove(f"invites/N{step - 1}")
        for code in ("KEPT", f"N{step}"):
            m.put(f"invites/{code}", {"owner": ADA, "ts": step}, settled=False)
        run = subprocess.run([sys.executable, "-c", DOOMED_RUN, str(step)], cwd=CHECKOUT, env=settings.handed_down())
        assert m.reconcile("invites", confirm={"invites": 1}).tables["invites"].parity.outcomes == {"same": 2}
        assert [(row["code"], row["ts"]) for row in m.rows("invites")] == [("KEPT", step), (f"N{step}", step)]
        if run.returncode != -9:
            break
    assert (run.returncode, step > 20) == (0, True)
