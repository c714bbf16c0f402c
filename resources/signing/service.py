"""The signing service. It holds the key so that workers need not, and signs nothing but valid payloads."""

import hmac
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from resources.errors import UsageError
from resources.signing.client import SIGN_PATH, authorization
from resources.signing.envelope import PayloadFormat
from resources.signing.fields import SigningError, first_problem
from resources.signing.key_file import KeyFile
from resources.signing.keys import KEYS_PATH

SCHEMA_PATH = "/.well-known/edgekeeper-attestation.schema.json"
MIN_TOKEN_LENGTH = 16
MAX_PAYLOAD_BYTES = 2**16

log = logging.getLogger(__name__)


@asynccontextmanager
async def serve(
    key_file: KeyFile,
    accepted: PayloadFormat,
    token: str,
    host: str = "127.0.0.1",
    port: int = 0,
    ssl_context: ssl.SSLContext | None = None,
) -> AsyncIterator[str]:
    """Listen for the length of the block, and give the service's URL."""
    runner = web.AppRunner(_application(key_file, accepted, token), access_log=None, shutdown_timeout=2)
    key_file.document()
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=ssl_context).start()
        except OSError as error:
            raise UsageError(f"Cannot listen on {host}:{port} ({error.strerror}): change --host or --port.") from error
        yield f"{'https' if ssl_context else 'http'}://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def server_context(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate)
    except OSError:
        raise UsageError(f"{certificate} must be a PEM file with a certificate chain and its private key.") from None
    return context


def _application(key_file: KeyFile, accepted: PayloadFormat, token: str) -> web.Application:
    if len(token) < MIN_TOKEN_LENGTH:
        raise UsageError(
            f"The signer needs a token of at least {MIN_TOKEN_LENGTH} characters: "
            "set EDGEKEEPER_SIGNER__TOKEN, for example to the output of `openssl rand -hex 32`."
        )
    expected = authorization(token).encode()

    async def sign(request: web.Request) -> web.Response:
        if not hmac.compare_digest(request.headers.get("Authorization", "").encode(errors="replace"), expected):
            return web.json_response({"error": "Wrong token."}, status=401, headers={"WWW-Authenticate": "Bearer"})
        if request.method == "GET":
            return await keys(request)
        envelope = await key_file.sign(accepted.parse(await request.read()))
        return web.json_response(text=envelope.model_dump_json())

    async def keys(_: web.Request) -> web.Response:
        # A cached copy would hide a revocation.
        return web.json_response(text=key_file.document().model_dump_json(), headers={"Cache-Control": "no-cache"})

    async def schema(_: web.Request) -> web.Response:
        return web.json_response(accepted.json_schema())

    application = web.Application(client_max_size=MAX_PAYLOAD_BYTES, middlewares=[_explain_refusals])
    application.add_routes([web.post(SIGN_PATH, sign), web.get(SIGN_PATH, sign, allow_head=False)])
    application.add_routes([web.get(KEYS_PATH, keys), web.get(SCHEMA_PATH, schema)])
    return application


@web.middleware
async def _explain_refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ValidationError as error:
        log.warning("Refused an invalid payload: %r", first_problem(error))
        return web.json_response({"error": f"The payload is invalid ({first_problem(error)})."}, status=422)
    except SigningError as error:
        log.error("%s", error)
        return web.json_response({"error": "The key cannot be used: see the signer's log."}, status=503)
