"""Imported once by a round's fork server, so that no shard pays for these imports and this set-up again."""

import gc
import os
from contextlib import suppress

import anyio
import dagster as dg
import httpcore  # noqa: F401

import orchestration.cli.app  # Under `edgekeeper round`, each process imports the command as its main module.
import orchestration.launch  # noqa: F401
from orchestration.definitions import defs
from resources.errors import UsageError
from resources.mcp.connection import trusted_authorities

defs().resolve_job_def("probe_round")
anyio.run(anyio.sleep, 0)  # Imports its asyncio back end.
with suppress(UsageError):  # A shard will say what is wrong.
    trusted_authorities()
if "DAGSTER_HOME" in os.environ:
    dg.DagsterInstance.get().dispose()  # Opening the instance imports its storage, which takes a second.
gc.freeze()
