"""The listings that together cover the built-in app's tables."""

from assets.storage.voicedrop.catalogue import VOICEDROP

_PREFIXES = {source.prefix for table in VOICEDROP.tables for source in table.sources} - {"users/"}
STARTS = [*sorted(_PREFIXES), *(f"users/anon-{digit}" for digit in "0123456789abcdef")]
