import pytest

from resources.attestation.key_file import KeyFile
from tests.mcp_probe.scripted import Server, status


@pytest.fixture(scope="session")
def full():
    return Server().check()


@pytest.fixture(scope="session")
def gated():
    return Server(every=status(401, WWW_Authenticate='Bearer realm="tides"')).check()


@pytest.fixture
def key_file(tmp_path):
    return KeyFile(tmp_path / "keys" / "signing-key.json")
