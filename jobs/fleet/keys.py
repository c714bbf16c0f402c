"""The signing key, as jobs."""

import dagster as dg
from pydantic import Field

from assets.fleet.actions import keys
from jobs.actions import Ending, action_job, finish
from resources.settings import Settings
from resources.signing.keys import KeyDocument

_REPUBLISH = "Publish the key document again."


class RevokeConfig(dg.Config):
    key_id: str = Field(description="As the job `show_keys` or an attestation shows it.")


@action_job("show_keys")
def read_keys(settings: dg.ResourceParam[Settings]) -> Ending:
    """Show the key document, which others need to verify attestations."""
    yield from _shown(keys.key_document(settings), "Key {} signs.")


@action_job("rotate_key")
def rotate(settings: dg.ResourceParam[Settings]) -> Ending:
    """Sign with a new key from now on. Earlier attestations stay valid."""
    yield from _shown(keys.rotate_key(settings), f"Key {{}} signs from now on. {_REPUBLISH}")


@action_job("revoke_key")
def revoke(config: RevokeConfig, settings: dg.ResourceParam[Settings]) -> Ending:
    """Make every attestation of a key fail, for good. The key in use is replaced as well."""
    yield from _shown(keys.revoke_key(settings, config.key_id), f"It is revoked, and key {{}} signs. {_REPUBLISH}")


KEY_JOBS = [read_keys, rotate, revoke]


def _shown(document: KeyDocument, sentence: str) -> Ending:
    return finish(
        sentence.format(document.keys[-1].key_id),
        keys=(key.model_dump(mode="json") for key in document.keys),
        key_document=[{"json": document.model_dump_json()}],
    )
