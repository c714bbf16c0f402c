"""Which catalogue the settings ask for."""

from assets.storage.catalogue import Catalogue
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.settings import Settings


def load_catalogue(settings: Settings) -> Catalogue:
    return VOICEDROP
