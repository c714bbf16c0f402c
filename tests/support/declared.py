"""Migrations whose tables are declared in TOML."""

import tomllib
from contextlib import closing, contextmanager

from tests.support.migration import Migration


@contextmanager
def declared(settings, clock, toml):
    with closing(Migration(settings.model_copy(update={"table": tomllib.loads(toml)["table"]}), clock)) as migration:
        yield migration
