import asyncio
import socket

import httpx
import pytest

from assets.fleet.attestation.attester import Attester
from assets.fleet.attestation.payload import PAYLOAD_FORMAT, json_schema
from resources.settings import Settings
from resources.signing.client import SignerClient
from resources.signing.fields import SigningError
from resources.signing.service import SCHEMA_PATH, serve
from tests.support.servers import http_server
from tests.support.signing import attest, attest_with, fault, published

TOKEN = "a-token-for-tests-only"


def attest_through(url, observation, seconds=60):
    async def run():
        async with Attester(SignerClient(url, TOKEN, seconds)) as attester:
            return await attest_with(attester, observation)

    return run()


def test_a_worker_signs_without_holding_the_key_and_follows_a_rotation(key_file, full, tmp_path):
    async def run():
        async with serve(key_file, PAYLOAD_FORMAT, TOKEN) as url:
            settings = Settings(home=tmp_path / "worker", signer={"url": url, "token": TOKEN})
            async with Attester.from_settings(settings) as attester:
                before = await attest_with(attester, full)
                key_file.rotate()
                return before, await attest_with(attester, full), await attester.preflight()

    *records, keys = asyncio.run(run())
    assert [record.key_id for record in records] == [key.key_id for key in keys.keys]
    assert [fault(record.envelope, keys.model_dump_json()) for record in records] == [None, None]
    assert not (tmp_path / "worker").exists()


@pytest.mark.parametrize("token", [None, "wrong", TOKEN + "x"])
def test_signing_needs_the_token(token, key_file, full):
    async def run():
        async with serve(key_file, PAYLOAD_FORMAT, TOKEN) as url, Attester(SignerClient(url, token, 60)) as attester:
            assert await attester.keys() == key_file.document()
            with pytest.raises(SigningError, match="refused the token"):
                await attester.preflight()
            return await attest_with(attester, full)

    record = asyncio.run(run())
    assert record.envelope is None
    assert "refused the token" in record.unsigned_reason


def test_only_payloads_are_signed_and_only_public_things_are_served(key_file):
    async def run():
        async with (
            serve(key_file, PAYLOAD_FORMAT, TOKEN) as url,
            httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http,
        ):
            assert (await http.get("/.well-known/edgekeeper-keys.json")).text == published(key_file)
            assert (await http.get(SCHEMA_PATH)).json() == json_schema()
            http.headers["Authorization"] = f"Bearer {TOKEN}"
            return [(await http.post("/sign", content=body)).status_code for body in (b"{}", b"\xff", b" " * 70_000)]

    assert asyncio.run(run()) == [422, 422, 413]


@pytest.mark.parametrize(("listens", "cause"), [(False, "cannot be reached"), (True, "did not answer")])
def test_a_signer_that_is_down_or_stuck_leaves_the_run_unsigned(listens, cause, full):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        record = asyncio.run(attest_through(url, full, seconds=0.1 if listens else 60))
        with pytest.raises(SigningError, match=cause):
            asyncio.run(SignerClient(url, None, 0.1 if listens else 60).keys())
    assert record.unsigned_reason.startswith("signing_failed: ")
    assert cause in record.unsigned_reason
    assert TOKEN not in record.unsigned_reason


def test_a_wrong_answer_is_never_taken_for_a_signature(key_file, full, gated):
    replies = {"HTTP 500": (500, b""), "not a signing service": (200, b"<html>")}
    replies["signed something else"] = 200, attest(key_file, gated).envelope.encode()
    for cause, (code, body) in replies.items():
        with http_server(lambda *_, code=code, body=body: (code, {}, body)) as url:
            assert cause in asyncio.run(attest_through(url, full)).unsigned_reason
