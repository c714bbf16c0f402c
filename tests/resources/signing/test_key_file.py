import json
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from resources.errors import UsageError
from resources.signing.key_file import KeyFile
from tests.support.servers import running
from tests.support.signing import attest, fault, published

RACERS = 4


def test_processes_that_race_to_make_the_key_all_get_the_same_one(key_file):
    program = (
        "import sys, pathlib; from resources.signing.key_file import KeyFile; print(flush=True); input();"
        "print(KeyFile(pathlib.Path(sys.argv[1])).document().model_dump_json())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        command = [sys.executable, "-c", program, key_file.path]
        racers = [stack.enter_context(running(command, **pipes)) for _ in range(RACERS)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            print(file=racer.stdin, flush=True)
        assert {racer.communicate()[0].strip() for racer in racers} == {published(key_file)}
    assert [path.stat().st_mode & 0o777 for path in (key_file.path, key_file.path.parent)] == [0o600, 0o700]


def test_rotation_keeps_old_envelopes_valid_and_forgets_the_old_secret(key_file, full):
    old = attest(key_file, full)
    secret = json.loads(key_file.path.read_text())["private_key"]
    assert secret not in published(key_file)

    retired, current = KeyFile(key_file.path).rotate().keys
    under_way = attest(key_file, full, datetime.now(UTC) - timedelta(minutes=1))
    assert (old.key_id, under_way.key_id) == (retired.key_id, current.key_id)
    assert (retired.valid_until is None, current.valid_until is None) == (False, True)
    assert [fault(record.envelope, published(key_file)) for record in (old, under_way)] == [None, None]
    assert secret not in key_file.path.read_text()
    assert key_file.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("rotate_first", [False, True])
def test_revocation_fails_what_the_key_signed_and_signing_goes_on(rotate_first, key_file, full):
    old = attest(key_file, full)
    if rotate_first:
        key_file.rotate()
    document = key_file.revoke(old.key_id)
    assert len(document.keys) == 2
    assert key_file.revoke(old.key_id) == document
    assert fault(old.envelope, published(key_file)) == "revoked_key"
    assert fault(attest(key_file, full).envelope, published(key_file)) is None


def test_revoking_an_unknown_key_changes_nothing(key_file):
    before = key_file.document()
    with pytest.raises(UsageError, match="no key 1234"):
        key_file.revoke("1234")
    assert key_file.document() == before


def test_a_key_is_valid_from_its_first_use_and_signs_nothing_earlier(key_file, full):
    first = datetime(2020, 1, 1, tzinfo=UTC)
    assert fault(attest(key_file, full, first).envelope, published(key_file)) is None
    assert "check the clocks" in attest(key_file, full, first - timedelta(days=1)).unsigned_reason


@pytest.mark.parametrize("damage", [lambda text: "", lambda text: text[:90], lambda text: text.replace('="', '=x"', 1)])
def test_a_damaged_key_file_is_reported_and_left_alone(damage, key_file, full):
    key_file.document()
    key_file.path.write_text(damaged := damage(key_file.path.read_text()))
    assert "not a valid key file" in attest(key_file, full).unsigned_reason
    assert key_file.path.read_text() == damaged


def test_a_restored_key_file_is_made_private_again(key_file):
    before = key_file.document()
    key_file.path.chmod(0o644)
    assert KeyFile(key_file.path).document() == before
    assert key_file.path.stat().st_mode & 0o777 == 0o600


def test_a_place_that_cannot_hold_a_key_leaves_the_run_unsigned(tmp_path, full):
    (tmp_path / "file").touch()
    assert attest(KeyFile(tmp_path / "file" / "key.json"), full).unsigned_reason.startswith("signing_failed: ")
