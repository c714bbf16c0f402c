"""A catalogue's own section of the settings."""

from typing import ClassVar, Self

from resources.settings import Section, Settings, read_section


class CatalogueSettings(Section):
    """A subclass is a Pydantic model of `[<section>]` in edgekeeper.toml and of `EDGEKEEPER_<SECTION>__*`."""

    section: ClassVar[str]

    @classmethod
    def read(cls, settings: Settings) -> Self:
        return read_section(settings, cls.section, cls)
