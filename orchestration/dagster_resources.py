"""What ops, assets, schedules and sensors can ask for by name. Each hands over a plain object.

None has a field of configuration: a credential would reach the run's record, and the launchpad could point a run at
another bucket. They follow the settings.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import dagster as dg

from assets.steps import Caller
from assets.storage.load import load_catalogue
from resources.clock import wall_clock
from resources.services import Databases, Services, Signing, Stores
from resources.settings import Settings


class StoresResource(dg.ConfigurableResource[Stores]):
    """The app's objects: an R2 bucket or a folder, and KV namespaces."""

    settings: dg.ResourceDependency[Settings]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Stores]:
        progress = context.log.info if context.log else print
        with closing(Stores(self.settings, progress=progress)) as stores:
            yield stores


class DatabasesResource(dg.ConfigurableResource[Databases]):
    """The app's databases and Edgekeeper's own, `ops`: on D1, or in SQLite files."""

    settings: dg.ResourceDependency[Settings]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Databases]:
        progress = context.log.info if context.log else print
        with closing(Databases(self.settings, progress=progress)) as databases:
            yield databases


class SignerResource(dg.ConfigurableResource[Signing]):
    """What signs attestations: the key file, or the signing service."""

    settings: dg.ResourceDependency[Settings]

    def create_resource(self, context: dg.InitResourceContext) -> Signing:
        return Signing(self.settings)


class CatalogueResource(dg.ConfigurableResource[Any]):
    """The declared tables, and how objects become their rows."""

    settings: dg.ResourceDependency[Settings]

    def create_resource(self, context: dg.InitResourceContext) -> Any:
        return load_catalogue(self.settings)


class CallerResource(dg.ConfigurableResource[Caller]):
    """Hands a step's result to the command that started its run."""

    def create_resource(self, context: dg.InitResourceContext) -> Caller:
        return Caller()


def resources_from(settings: Settings) -> dict[str, Any]:
    """Each run or tick opens its own connections, and closes them at its end."""
    shared: Any = dg.ResourceDefinition.hardcoded_resource(settings, "edgekeeper.toml, .env and the environment.")
    return {
        "settings": shared,
        "clock": dg.ResourceDefinition.hardcoded_resource(wall_clock, "This machine's time."),
        "databases": DatabasesResource(settings=shared),
        "signer": SignerResource(settings=shared),
        "caller": CallerResource(),
        **(
            {"stores": StoresResource(settings=shared), "catalogue": CatalogueResource(settings=shared)}
            if settings.has_storage
            else {}
        ),
    }


def resources_of(services: Services) -> dict[str, Any]:
    """Runs use these services' connections and clock, and leave them open: for a command, the demo or a test."""
    settings = services.settings
    return {
        "settings": settings,
        "clock": services.now,
        "databases": services.databases,
        "signer": services.signer,
        "caller": Caller(),
        **({"stores": services.stores, "catalogue": load_catalogue(settings)} if settings.has_storage else {}),
    }
