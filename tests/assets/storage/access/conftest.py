import pytest

from assets.storage.access.app import App
from tests.support.migration import ADA, BEN


@pytest.fixture
def app_in(migration):
    """The app in a phase, for two users who each own an object, with no call counted yet."""

    def start(phase, **options):
        for scope in (ADA, BEN):
            migration.put(f"{scope}CONFIG.json", {})
        migration.set_phase(phase)
        app = App(migration.services, **options)
        app.recordings.list(ADA)
        migration.forget_calls()
        return app

    return start


@pytest.fixture(params=["r2-only", "dual-write", "cut-over"])
def phase(request):
    return request.param


@pytest.fixture
def app(app_in, phase):
    return app_in(phase)
