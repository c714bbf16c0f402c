"""Imported once by a round's fork server, so that no shard pays for these imports again."""

import gc
import os

import dagster as dg

import orchestration.definitions
import orchestration.launch  # noqa: F401

if "DAGSTER_HOME" in os.environ:
    dg.DagsterInstance.get().dispose()  # Opening the instance imports its storage, which takes a second.
gc.freeze()
