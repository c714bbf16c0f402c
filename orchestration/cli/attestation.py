"""Commands for one server and its attestation. None needs the ledger or Dagster."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestration.cli.console import Json, announce, note, print_json, print_table, say
from resources.errors import UsageError

if TYPE_CHECKING:
    import ssl

    from assets.fleet.probe.observation import Observation
    from resources.signing.key_file import KeyFile
    from resources.signing.keys import KeyDocument

commands = typer.Typer()
keys = typer.Typer()
commands.add_typer(keys, name="keys")


@commands.command()
def probe(url: Annotated[str, typer.Argument(metavar="URL")], json: Json = False) -> None:
    """Check one MCP server now. Nothing is signed or stored.

    Exits with 1 if a check FAILED or the server could not be examined.
    """
    import asyncio

    from assets.fleet.probe.observation import AssertionStatus, ServerStatus
    from assets.fleet.probe.prober import Prober
    from resources.mcp.guard import advice
    from resources.mcp.urls import parse_server_url
    from resources.settings import load_settings

    target, settings = parse_server_url(url), load_settings().probe
    observation = asyncio.run(Prober(settings.allow, settings.contact).check(target.url))
    if json:
        print_json(observation.to_json())
    elif observation.status != ServerStatus.BLOCKED:
        _show(observation)
    if observation.status == ServerStatus.BLOCKED and observation.reason:
        note(f"{target.url} was not checked, because {advice(observation.reason.params.get('rule'))}.")
    was_examined = observation.coverage or observation.status == ServerStatus.OK
    raise typer.Exit(0 if was_examined and AssertionStatus.FAILED not in observation.checks.values() else 1)


@keys.callback(invoke_without_command=True)
def show_keys(context: typer.Context, json: Json = False) -> None:
    """Print the key document, which others need to verify attestations; or rotate or revoke a key."""
    if context.invoked_subcommand:
        return
    import asyncio

    from assets.fleet.attestation.attester import Attester
    from resources.settings import load_settings

    async def fetch() -> "KeyDocument":
        async with Attester.from_settings(load_settings()) as attester:
            return await attester.keys()

    print_json(asyncio.run(fetch()).model_dump())


@keys.command()
def rotate(json: Json = False) -> None:
    """Sign with a new key from now on. Earlier attestations stay valid."""
    _announce(_own_key_file().rotate(), "", json)


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="KEY_ID")], json: Json = False) -> None:
    """Make every attestation of a key fail, for good. The key in use is replaced as well."""
    key_id = key_id.strip().lower()
    _announce(_own_key_file().revoke(key_id), f"Key {key_id} is revoked. ", json)


@commands.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The envelope, or - for standard input.")],
    keys_file: Annotated[Path, typer.Option("--keys", metavar="FILE", help="The signer's key document.")],
    json: Json = False,
) -> None:
    """Verify an attestation offline. Exits with 1, and says what is wrong, if it does not hold."""
    from assets.fleet.attestation import verify as verifier

    try:
        verified = verifier.verify(*(_read(path, verifier.MAX_FILE_BYTES + 1) for path in (file, keys_file)))
    except verifier.NotVerified as refusal:
        note(str(refusal))
        if json:
            print_json({"valid": False, "fault": refusal.fault, "error": str(refusal)})
        raise typer.Exit(1) from None
    payload = verified.payload
    if json:
        print_json({"valid": True, "key_id": verified.key_id, "payload": payload.model_dump(mode="json")})
        return
    say(f"Valid: key {verified.key_id} signed this observation of {payload.target.endpoint_url}")
    say(f"Observed at {payload.observed_at}, with {payload.coverage} coverage.\n")
    rows = [
        (each.check_id, each.assertion_status, each.reason.key if each.reason else "") for each in payload.assertions
    ]
    print_table(["check", "status", "reason"], rows)


@commands.command()
def signer(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8750,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with the chain and private key in this PEM file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve the signing key to workers that have the token, so that they need not hold it."""
    import asyncio
    import signal

    from assets.fleet.attestation.payload import PAYLOAD_FORMAT
    from resources.settings import load_settings
    from resources.signing.key_file import KeyFile
    from resources.signing.keys import KEYS_PATH
    from resources.signing.service import serve

    settings = load_settings()
    token = settings.signer.token.get_secret_value() if settings.signer.token else ""
    ssl_context = _server_context(certificate) if certificate else None

    async def serve_until_stopped() -> None:
        stopped = asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
        async with serve(KeyFile.from_settings(settings), PAYLOAD_FORMAT, token, host, port, ssl_context) as url:
            keys_url = f"{url}{KEYS_PATH}"
            announce(f"Signing at {url}\nPublic keys at {keys_url}", {"url": url, "keys_url": keys_url}, as_json)
            if not ssl_context and host not in ("127.0.0.1", "::1", "localhost"):
                note("The token travels unencrypted: pass --certificate, unless the network is private.")
            await stopped.wait()

    asyncio.run(serve_until_stopped())


def _show(observation: "Observation") -> None:
    say(f"{observation.url}: {observation.status}" + (f": {observation.reason}" if observation.reason else ""))
    facts = {
        "protocol revision": observation.protocol_revision,
        "toolset fingerprint": observation.toolset_fingerprint,
        "schema fingerprint": observation.schema_fingerprint,
        "retry after": observation.retry_after and f"{observation.retry_after:.0f} s",
    }
    say("".join(f"  {name:<21}{value}\n" for name, value in facts.items() if value))
    rows = [
        (each.check, each.status, each.reason or ", ".join(f"{name}: {value}" for name, value in each.evidence.items()))
        for each in observation.assertions
    ]
    print_table(["check", "status", "detail"], rows)


def _own_key_file() -> "KeyFile":
    from resources.settings import load_settings
    from resources.signing.key_file import KeyFile

    settings = load_settings()
    if settings.signer.url and not settings.signer.key_file:
        raise UsageError(
            "The signing service holds the key (signer.url is set): "
            "run this on its machine, with signer.url unset or signer.key_file naming the key."
        )
    return KeyFile.from_settings(settings)


def _announce(document: "KeyDocument", news: str, json: bool) -> None:
    if json:
        print_json(document.model_dump())
    else:
        say(f"{news}Key {document.keys[-1].key_id} signs from now on. Publish the output of `edgekeeper keys` again.")


def _read(path: Path, limit: int) -> bytes:
    if path == Path("-"):
        return sys.stdin.buffer.read(limit)
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _server_context(certificate: Path) -> "ssl.SSLContext":
    import ssl

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate)
    except OSError:
        raise UsageError(f"{certificate} must be a PEM file with a certificate chain and its private key.") from None
    return context
