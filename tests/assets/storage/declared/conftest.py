from contextlib import ExitStack

import pytest

from tests.support.declared import declared


@pytest.fixture
def declare(either_settings, clock):
    with ExitStack() as stack:
        yield lambda toml: stack.enter_context(declared(either_settings, clock, toml))
