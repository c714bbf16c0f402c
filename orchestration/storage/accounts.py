"""What a catalogue brings beside its tables: the erase job if it has accounts, and its own definitions."""

import dagster as dg

from assets.storage.catalogue import Catalogue
from jobs.storage.erase import NO_REQUEST, erase
from resources.settings import Settings


def definitions(settings: Settings, catalogue: Catalogue) -> dg.Definitions:
    own = catalogue.definitions(settings) if catalogue.definitions else dg.Definitions()
    if catalogue.accounts is None:
        return own
    return dg.Definitions.merge(dg.Definitions(jobs=[erase], resources={"erase_request": NO_REQUEST}), own)
