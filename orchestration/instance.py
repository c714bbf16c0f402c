"""The Dagster instance in the home folder, which the command line and the UI share."""

from pathlib import Path

from filelock import FileLock

from resources.settings import Settings

PACKAGE_ROOT = Path(__file__).parent.parent


def prepare_instance(settings: Settings) -> Path:
    """Write the instance's configuration, and return its folder."""
    folder = settings.private_home() / "dagster"
    folder.mkdir(exist_ok=True)
    file, configuration = folder / "dagster.yaml", Path(__file__).with_name("dagster.yaml").read_text("utf-8")
    with FileLock(folder / "setup.lock"):
        if not file.exists() or file.read_text("utf-8") != configuration:
            file.write_text(configuration, "utf-8")
    return folder


def child_environment(settings: Settings) -> dict[str, str]:
    """What a Dagster process needs on top of our own environment."""
    return settings.handed_down() | {
        "DAGSTER_HOME": str(prepare_instance(settings)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "PYTHONSAFEPATH": "1",  # The working directory may have an `assets` or `jobs` package of its own.
    }
