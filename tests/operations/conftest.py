import pytest

from orchestration.launch import open_instance


@pytest.fixture
def instance(settings):
    with open_instance(settings) as opened:
        yield opened
