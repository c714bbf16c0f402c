"""The day on which the log assets' partitions begin. Dagster's plots span them all, whether they have logs or not."""

import re

from assets.storage.catalogue import Catalogue
from resources.clock import DAY, to_iso
from resources.services import Services
from resources.settings import Settings

_DEFAULT = "2026-01-01"
_FILE = "first-log-day"
_DAY_FOLDER = re.compile(r".*/(20\d\d-(?:0[1-9]|1[0-2]))-(0[1-9]|[12]\d|3[01])/")


def first_day(settings: Settings) -> str:
    """From a file, because building the definitions touches no network."""
    file = settings.home / _FILE
    return file.read_text("ascii").strip() if file.exists() else _DEFAULT


def record_first_day(services: Services, catalogue: Catalogue) -> None:
    """Only in a new home: one with a history may have summed up days whose logs have gone since."""
    if not services.settings.bucket or (services.settings.home / "dagster").exists():
        return
    prefixes = [prefix for prefix in catalogue.prefixes if prefix.daily]
    folders = (folder for prefix in prefixes for folder in services.bucket.children(prefix.path)[0])
    # Every month has a 28th, so a folder with a wrong name cannot make a date that does not exist.
    if days := [f"{found[1]}-{min(found[2], '28')}" for found in map(_DAY_FOLDER.fullmatch, folders) if found]:
        yesterday = to_iso(services.now() - DAY)[:10]
        (services.settings.private_home() / _FILE).write_text(min(*days, yesterday), "ascii")
