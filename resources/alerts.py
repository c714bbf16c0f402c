"""Telling a person: messages through apprise, and a heartbeat. Their URLs hold credentials, so none is ever shown."""

import logging
from dataclasses import dataclass, field
from typing import Literal

from resources.digest import digest
from resources.errors import EdgekeeperError, UsageError
from resources.settings import Settings, setting_name

Level = Literal["info", "success", "warning", "failure"]

_SECONDS = 15


@dataclass(frozen=True)
class Destination:
    number: int
    url: str = field(repr=False)

    @property
    def identity(self) -> str:
        return digest(self.url)

    def send(self, title: str, body: str, level: Level) -> None:
        import apprise

        logging.getLogger("apprise").disabled = True  # It would log parts of the URL.
        notifier = apprise.Apprise()
        name = f"Alert URL {self.number} of {setting_name('alerts.urls')}"
        if not notifier.add(self.url):
            raise UsageError(f"{name} is not an apprise URL. Write it as in slack://…, ntfy://… or json://host/path.")
        # As text, apprise escapes the body for the services that read HTML.
        if not notifier.notify(body, title, level, body_format=apprise.NotifyFormat.TEXT, timeout=_SECONDS):
            raise EdgekeeperError(f"{name} did not take the message. `apprise -vv -b test URL` says why.")


def destinations(settings: Settings) -> list[Destination]:
    return [Destination(number, url.get_secret_value()) for number, url in enumerate(settings.alerts.urls, 1)]


def ui_address(settings: Settings) -> str:
    """Where the links in alerts lead."""
    return (settings.ui.url or f"http://127.0.0.1:{settings.ui.port}").rstrip("/")


def send_heartbeat(settings: Settings) -> None:
    import httpx

    from resources.http import client_for

    assert settings.alerts.heartbeat
    url = settings.alerts.heartbeat.get_secret_value()
    try:
        with client_for(url, timeout=_SECONDS) as client:
            response = client.get(url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = type(error).__name__
    else:
        if response.is_success:
            return
        cause = f"HTTP {response.status_code}"
    raise EdgekeeperError(f"The heartbeat was not taken ({cause}). Check {setting_name('alerts.heartbeat')}.")
