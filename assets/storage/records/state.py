"""All that the engine needs to know from `ops`, read at the start of a run."""

from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Phase, Table
from assets.storage.catalogue.schema import Record, row_digest
from assets.storage.records.authored import AUTHORED
from assets.storage.records.pair import about
from assets.storage.records.phases import Stay, read_phases
from assets.storage.records.tombstones import TOMBSTONES, account_digest
from assets.storage.records.verdicts import Verdict, read_verdicts
from resources.ops.schema import ops_table
from resources.services import Services

SETTLEMENTS = ops_table("settlements")


@dataclass
class State:
    stays: dict[str, Stay]
    verdicts: dict[str, dict[str, Verdict]]  # By table, then by shard.
    authored: dict[str, dict[str, str]]  # By table: each digest's shard.
    kept: set[str]  # Conflicts that were settled for D1.
    erased: set[str]  # Account digests.
    erasing: set[str]  # Those whose erasure has not finished.

    def phase(self, table: str) -> Phase:
        return self.stays[table].phase

    def is_ours(self, table: Table, record: Record) -> bool:
        marks = self.authored[table.name]
        return bool(marks) and row_digest(record) in marks

    def is_erased(self, scope: str) -> bool:
        return bool(self.erased) and account_digest(scope) in self.erased

    def is_being_erased(self, scope: str) -> bool:
        return bool(self.erasing) and account_digest(scope) in self.erasing


def read_state(services: Services, catalogue: Catalogue) -> State:
    tables = catalogue.tables
    marks, settled, tombstones = services.ops.batch(
        [
            sa.select(*AUTHORED.c["table_name", "digest", "shard"]).where(about(services, AUTHORED, tables)),
            sa.select(SETTLEMENTS.c.conflict).where(about(services, SETTLEMENTS, tables)),
            sa.select(*TOMBSTONES.c["account_digest", "finished_at"]).where(
                TOMBSTONES.c.bucket_id == services.bucket.identity
            ),
        ]
    )
    authored: dict[str, dict[str, str]] = defaultdict(dict)
    for table, mark, shard in marks.rows:
        authored[table][mark] = shard
    return State(
        read_phases(services, tables),
        read_verdicts(services, tables),
        authored,
        kept={conflict for (conflict,) in settled.rows},
        erased={account for account, _ in tombstones.rows},
        erasing={account for account, finished_at in tombstones.rows if finished_at is None},
    )
