"""Commands for the signing key and for verifying an attestation. None needs the ledger or Dagster."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestration.cli.console import Json, announce, note, print_json, print_table, say
from resources.errors import UsageError

if TYPE_CHECKING:
    from resources.signing.keys import KeyDocument

commands = typer.Typer()
keys = typer.Typer()
commands.add_typer(keys, name="keys")


@keys.callback(invoke_without_command=True)
def show_keys(context: typer.Context, as_json: Json = False) -> None:
    """Print the key document, which others need to verify attestations; or rotate or revoke a key."""
    if not context.invoked_subcommand:
        from assets.fleet.actions.keys import key_document
        from resources.settings import load_settings

        print_json(key_document(load_settings()).model_dump())


@keys.command()
def rotate(as_json: Json = False) -> None:
    """Sign with a new key from now on. Earlier attestations stay valid."""
    from assets.fleet.actions.keys import rotate_key
    from resources.settings import load_settings

    _print_key_change(rotate_key(load_settings()), "", as_json)


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="KEY_ID")], as_json: Json = False) -> None:
    """Make every attestation of a key fail, for good. The key in use is replaced as well."""
    from assets.fleet.actions.keys import revoke_key
    from resources.settings import load_settings

    _print_key_change(revoke_key(load_settings(), key_id), f"Key {key_id} is revoked. ", as_json)


@commands.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The envelope, or - for standard input.")],
    keys_file: Annotated[Path, typer.Option("--keys", metavar="FILE", help="The signer's key document.")],
    as_json: Json = False,
) -> None:
    """Verify an attestation offline. Exits with 1, and says what is wrong, if it does not hold."""
    from assets.fleet.attestation import verify as verifier

    try:
        verified = verifier.verify(*(_read(path, verifier.MAX_FILE_BYTES + 1) for path in (file, keys_file)))
    except verifier.NotVerified as refusal:
        note(str(refusal))
        if as_json:
            print_json({"valid": False, "fault": refusal.fault, "error": str(refusal)})
        raise typer.Exit(1) from None
    payload = verified.payload
    if as_json:
        return print_json({"valid": True, "key_id": verified.key_id, "payload": payload.model_dump(mode="json")})
    say(f"Valid: key {verified.key_id} signed this observation of {payload.target.endpoint_url}")
    say(f"Observed at {payload.observed_at}, with {payload.coverage} coverage.\n")
    print_table(
        ["check", "status", "reason"],
        ((each.check_id, each.assertion_status, each.reason.key if each.reason else "") for each in payload.assertions),
    )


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
    from assets.fleet.actions.keys import run_signer
    from resources.settings import load_settings
    from resources.signing.keys import KEYS_PATH

    def on_ready(url: str) -> None:
        keys_url = f"{url}{KEYS_PATH}"
        announce(f"Signing at {url}\nPublic keys at {keys_url}", {"url": url, "keys_url": keys_url}, as_json)
        if not certificate and host not in ("127.0.0.1", "::1", "localhost"):
            note("The token travels unencrypted: pass --certificate, unless the network is private.")

    run_signer(load_settings(), host, port, certificate, on_ready)


def _print_key_change(document: "KeyDocument", news: str, as_json: bool) -> None:
    if as_json:
        return print_json(document.model_dump())
    say(f"{news}Key {document.keys[-1].key_id} signs from now on. Publish the output of `edgekeeper keys` again.")


def _read(path: Path, limit: int) -> bytes:
    if path == Path("-"):
        return sys.stdin.buffer.read(limit)
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
