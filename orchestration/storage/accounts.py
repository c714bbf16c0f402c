"""What a catalogue brings beside its tables: the erase job if it has accounts, and its own definitions."""

import dagster as dg

from assets.storage.catalogue import Catalogue
from jobs.storage.erase import erase_job
from resources.settings import Settings


def definitions(settings: Settings, catalogue: Catalogue) -> dg.Definitions:
    own = catalogue.definitions(settings) if catalogue.definitions else dg.Definitions()
    return dg.Definitions.merge(dg.Definitions(jobs=[erase_job(catalogue)] if catalogue.accounts else []), own)
