"""Which catalogue the settings ask for."""

from assets.storage.catalogue import Catalogue
from resources.settings import Settings


def load_catalogue(settings: Settings) -> Catalogue:
    # Every run pays for its imports, so only the one in use is loaded.
    if settings.table:
        from assets.storage.declared.tables import catalogue_of

        return catalogue_of(settings.table)
    if settings.catalogue:
        from assets.storage.declared.plugin import import_catalogue

        return import_catalogue(settings.catalogue, settings.folder)
    from assets.storage.voicedrop.catalogue import VOICEDROP

    return VOICEDROP
