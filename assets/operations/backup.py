"""`ops` and the signing key in one SQLite file, whether `ops` is another such file or on D1."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa

from assets.operations.table_copy import copy_in, copy_out, primary_keys, quoted, read_only
from assets.storage.load import load_catalogue
from resources.clock import to_iso
from resources.database.address import OPS
from resources.database.base import Database
from resources.database.paging import delete_all
from resources.errors import EdgekeeperError, UsageError
from resources.ops.schema import ops_columns, ops_table
from resources.services import Services
from resources.signing.key_file import KeyFile

# The journal holds users' rows, and the next two their keys, which an erasure could not reach in a backup.
# A lease means nothing later, and a restore must not let a preview confirm a second erasure.
_LEFT_OUT = ("differences", "notices", "leases", "followers", "erasure_previews")
# Two ledgers cannot be merged, because they use the same ids. Runs and attestations go with their jobs.
_NUMBERED = ("servers", "tool_changes", "jobs", "rounds", "samples", "daily_health", "incidents", "server_alerts")
# Rounds go on during a backup, so a row may be copied whose parent came too late.
_HAS_PARENT = {
    "runs": "job_id IN (SELECT id FROM jobs)",
    "attestations": "job_id IN (SELECT job_id FROM runs) AND job_id IN (SELECT id FROM jobs)",
    "tool_changes": "job_id IN (SELECT id FROM jobs)",
}
# An opt-out that is newer than the backup still stands.
_HONOUR_OPT_OUTS = """
UPDATE servers SET state = 'opted_out', unlisted_at = opt_outs.recorded_at FROM opt_outs
WHERE target IN (url, host) AND state = 'active'"""


@dataclass
class BackupSummary:
    taken_at: str
    has_key: bool
    rows: dict[str, int] = field(default_factory=dict)
    phases_left_out: int = 0


def back_up(services: Services, file: Path) -> BackupSummary:
    """The file appears whole or not at all, readable by its owner only."""
    services.database(OPS).execute("SELECT 1")  # Typed in the wrong folder, it must not save an empty one.
    if file.exists():
        with _opened(file):  # Only an earlier backup is replaced.
            pass
    key_file = KeyFile.from_settings(services.settings)
    key = key_file.path.read_text("utf-8") if key_file.path.exists() and key_file.document() else None
    tables = _tables(services)
    summary = BackupSummary(to_iso(services.now()), has_key=key is not None)
    with _draft_of(file) as draft:
        try:
            with closing(sqlite3.connect(draft.resolve().as_uri(), uri=True)) as copy, copy:
                copy.execute("PRAGMA journal_mode = OFF")
                copy.execute("CREATE TABLE edgekeeper_backup (taken_at, signing_key)")
                summary.rows = copy_out(services.ops, tables, copy)
                copy.execute("INSERT INTO edgekeeper_backup VALUES (?, ?)", (summary.taken_at, key))
        except sqlite3.Error as error:
            raise EdgekeeperError(f"The backup {file} could not be written: {error}.") from None
    return summary


def restore(services: Services, file: Path, *, force: bool = False, with_phases: bool = False) -> BackupSummary:
    """Rows that `ops` already has stay as they are, except for the ledger, which `force` replaces.

    A table may have been cut over since the backup, and its old phase would then let frozen objects change it.
    So only `cut-over` is restored, unless `with_phases` says otherwise.
    """
    with _opened(file) as copy:
        taken_at, key = copy.execute("SELECT taken_at, signing_key FROM edgekeeper_backup").fetchone()
        tables = _tables(services)
        saved = _saved_columns(copy, tables)
        ops = services.ops
        if not force and ops.execute("SELECT EXISTS (SELECT 1 FROM servers) OR EXISTS (SELECT 1 FROM jobs)").scalar():
            raise UsageError("The ops database already has a ledger. Restore into a new one, or replace it: --force.")
        if key:
            _restore_key(KeyFile.from_settings(services.settings), key, force)
        if force:
            _empty_ledger(ops)
        summary = BackupSummary(taken_at, has_key=key is not None)
        wanted = _HAS_PARENT | ({} if with_phases else {"phases": "phase = 'cut-over'"})
        summary.rows = copy_in(ops, file, saved, wanted)
        ops.execute(_HONOUR_OPT_OUTS)
        summary.phases_left_out = _phases_lacking(copy, ops)
    return summary


def _phases_lacking(copy: sqlite3.Connection, ops: Database) -> int:
    query = f"SELECT {quoted(primary_keys(ops, ['phases'])['phases'])} FROM phases"
    return len(set(copy.execute(query)) - set(map(tuple, ops.execute(query).rows)))


def _tables(services: Services) -> dict[str, sa.TableClause]:
    """What a backup holds: our own tables, and those that a catalogue in Python keeps in `ops`.

    Parents come first. Without servers the ledger's triggers change nothing, so those and their hosts come last.
    """
    last = {"hosts": 1, "servers": 2}
    ours = (name for name in ops_columns() if name not in _LEFT_OUT and not name.startswith(("sqlite_", "journal_")))
    tables = {name: ops_table(name) for name in sorted(ours, key=lambda name: last.get(name, 0))}
    for table in load_catalogue(services.settings).ops_tables if services.settings.catalogue else ():
        table.open(services)  # Creates it, if it has not been used yet.
        tables[table.name] = table.sql
    return tables


def _saved_columns(copy: sqlite3.Connection, tables: dict[str, sa.TableClause]) -> dict[str, list[str]]:
    saved: dict[str, list[str]] = {}
    query = (
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.name <> 'edgekeeper_backup'"
    )
    for table, column in copy.execute(query):
        if table not in tables or column not in tables[table].c:
            raise UsageError(
                f"The backup has an unknown column, {table}.{column}. If it is from a newer Edgekeeper, upgrade this "
                "one. If it is a catalogue's own, set `catalogue` as it was when the backup was made."
            )
        saved.setdefault(table, []).append(column)
    return {table: saved[table] for table in tables if table in saved}


def _empty_ledger(ops: Database) -> None:
    delete_all(ops, ops_table("hosts"), sa.true(), key=["host"])
    for table, key in primary_keys(ops, _NUMBERED).items():
        delete_all(ops, ops_table(table), sa.true(), key)


def _restore_key(current: KeyFile, saved: str, force: bool) -> None:
    """A key file that descends from the saved one is kept: it may record a rotation or a revocation."""
    current.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=current.path.parent) as scratch:
        restored = KeyFile(Path(scratch, "key"))
        restored.path.touch(mode=0o600)
        restored.path.write_text(saved, "utf-8")
        key_id = restored.document().keys[-1].key_id
        if current.path.exists():
            if key_id in current.path.read_text("utf-8", "replace") and current.document():
                return
            if not force:
                raise UsageError(
                    f"{current.path} holds another key. --force moves it aside and restores the saved one."
                )
            current.path.rename(f"{current.path}.replaced-{uuid4().hex[:8]}")
        restored.path.replace(current.path)


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    if not file.is_file():
        raise UsageError(f"{file} is not a file. Name a backup file, as in edgekeeper-backup.sqlite.")
    with closing(sqlite3.connect(read_only(file), uri=True)) as copy:
        try:
            is_sound = copy.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            is_sound = is_sound and copy.execute("SELECT count(*) FROM edgekeeper_backup").fetchone() == (1,)
        except sqlite3.Error:
            is_sound = False
        if not is_sound:
            raise UsageError(f"{file} is not a whole backup from `edgekeeper backup`. Name another file.")
        yield copy


@contextmanager
def _draft_of(file: Path) -> Iterator[Path]:
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}. Create it, or name another file.")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.") as scratch:
        draft = Path(scratch, file.name)
        draft.touch(mode=0o600)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(file)
