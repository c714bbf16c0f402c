"""Conditional writes, against a server that fails as R2 may."""

from contextlib import closing, contextmanager

import pytest

from resources.errors import NotWrittenError, ObjectRefusedError, StoreError
from resources.stores.base import Content, ObjectWrite
from resources.stores.metadata import NO_METADATA
from resources.stores.s3 import S3Bucket
from tests.resources.stores.test_s3 import error
from tests.support.servers import http_server

OLD, NEW = Content(b"old", NO_METADATA), Content(b"new", NO_METADATA)
WRITTEN = 200, {"ETag": '"new"'}, b""


@contextmanager
def answering(*replies):
    waiting, requests = list(replies), []

    def respond(method, path, headers, body):
        requests.append((method, headers.get("If-Match"), headers.get("If-None-Match")))
        return waiting.pop(0)

    with (
        http_server(respond) as url,
        closing(S3Bucket("app", endpoint=url, key_id="dummy", secret="dummy", concurrency=1)) as bucket,
    ):
        yield bucket, requests


def test_a_write_carries_its_condition_and_is_repeated_when_it_was_turned_away():
    with answering(error(429, "TooManyRequests"), WRITTEN, WRITTEN) as (bucket, requests):
        assert bucket.replace(ObjectWrite("a", OLD, NEW, "old")) == "new"
        bucket.replace(ObjectWrite("b", None, NEW, ""))
    assert requests == [("PUT", '"old"', None), ("PUT", '"old"', None), ("PUT", None, "*")]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(412, "PreconditionFailed"), NotWrittenError),
        (error(400, "MetadataTooLarge"), ObjectRefusedError),
        (error(500, "InternalError"), StoreError),
        (None, StoreError),
    ],
)
def test_no_other_failure_is_repeated_and_only_a_refusal_counts_as_not_written(reply, kind):
    with answering(reply, WRITTEN) as (bucket, requests), pytest.raises(StoreError) as raised:
        bucket.replace(ObjectWrite("a", OLD, NEW, "old"))
    assert (raised.type, len(requests)) == (kind, 1)


def test_an_object_that_has_changed_is_not_deleted():
    with answering(WRITTEN) as (bucket, requests), pytest.raises(NotWrittenError):
        bucket.replace(ObjectWrite("a", OLD, None, "old"))
    assert [method for method, *_ in requests] == ["HEAD"]


@pytest.mark.parametrize(
    ("replies", "honours"), [([error(412, "PreconditionFailed")], True), ([WRITTEN, (200, {}, b"<R/>")], False)]
)
def test_a_server_that_ignores_conditions_is_found_out_and_left_clean(replies, honours):
    with answering(*replies) as (bucket, requests):
        assert (bucket.honours_conditions(), len(requests)) == (honours, len(replies))
