from contextlib import ExitStack, closing
from itertools import count

import pytest

from resources.settings import Settings
from tests.support.blog import POSTS_SQL, Blog


@pytest.fixture
def open_blog(clock):
    with ExitStack() as stack:
        yield lambda settings, *sql, **options: stack.enter_context(closing(Blog(settings, clock, *sql, **options)))


@pytest.fixture
def new_blog(tmp_path, open_blog):
    """Each call gives another, on the embedded back ends."""
    folders = (tmp_path / f"blog{number}" for number in count())

    def make(*schema, **options):
        ((folder := next(folders)) / "bucket").mkdir(parents=True)
        settings = Settings(folder=folder, home=folder / "home", bucket="bucket")
        return open_blog(settings, *(schema or [POSTS_SQL]), **options)

    return make


@pytest.fixture
def either_blog(either_settings, open_blog):
    return lambda *schema, **options: open_blog(either_settings, *(schema or [POSTS_SQL]), **options)


@pytest.fixture
def blog(new_blog):
    return new_blog()
