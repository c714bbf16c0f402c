"""Which catalogue the settings ask for."""

from dataclasses import replace

from assets.storage.catalogue import Catalogue
from resources.settings import Settings, refuse_unknown_sections


def load_catalogue(settings: Settings) -> Catalogue:
    """Also checks the sections of the settings that only the catalogue can know."""
    catalogue = _chosen(settings)
    refuse_unknown_sections(settings, [model.section for model in catalogue.settings])
    for model in catalogue.settings:
        model.read(settings)
    return replace(catalogue, ignore=[*catalogue.ignore, *settings.ignore]) if settings.ignore else catalogue


def _chosen(settings: Settings) -> Catalogue:
    # Every run pays for its imports, so only the one in use is loaded.
    if settings.table:
        from assets.storage.declared.tables import catalogue_of

        return catalogue_of(settings.table, settings.ignore)
    if settings.catalogue:
        from assets.storage.declared.plugin import import_catalogue

        return import_catalogue(settings.catalogue, settings.folder)
    from assets.storage.voicedrop.catalogue import VOICEDROP

    return VOICEDROP
