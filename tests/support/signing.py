import asyncio
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from assets.fleet.attestation.attester import Attester
from assets.fleet.attestation.verify import NotVerified, verify


async def attest_with(attester, observation, at=None):
    at = at or datetime.now(UTC)
    return await attester.attest(observation, run_id=str(uuid4()), started_at=at - timedelta(seconds=2), finished_at=at)


def attest(key_file, observation, at=None):
    return asyncio.run(attest_with(Attester(key_file), observation, at))


def published(key_file):
    return key_file.document().model_dump_json()


def fault(envelope, keys):
    """What is wrong, or None."""
    try:
        verify(envelope.encode(), keys.encode())
    except NotVerified as refusal:
        return refusal.fault
    return None
