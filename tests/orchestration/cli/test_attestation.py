import json
import subprocess

import trustme

from resources.signing.key_file import KeyFile
from tests.support.command import EDGEKEEPER, Command
from tests.support.servers import running
from tests.support.signing import attest


def test_from_the_first_key_to_its_revocation(edgekeeper, tmp_path, full):
    def publish(*arguments):
        (tmp_path / "keys.json").write_text(edgekeeper("keys", *arguments).stdout)

    publish()
    record = attest(KeyFile(tmp_path / ".edgekeeper" / "signing-key.json"), full)
    (tmp_path / "envelope.json").write_text(record.envelope)
    verify = ("verify", "envelope.json", "--keys", "keys.json")
    assert edgekeeper(*verify).stdout.startswith(f"Valid: key {record.key_id} signed this observation of {full.url}")

    publish("rotate", "--json")
    assert edgekeeper.json(*verify)["payload"]["toolset_fingerprint"] == full.toolset_fingerprint

    publish("revoke", record.key_id, "--json")
    (line,) = edgekeeper(*verify, status=1).stderr.splitlines()
    assert f"{record.key_id} was revoked" in line
    assert edgekeeper.json(*verify, status=1)["fault"] == "revoked_key"
    assert "Cannot read gone.json" in edgekeeper("verify", "gone.json", "--keys", "keys.json", status=2).stderr


def test_the_signer_will_not_start_without_a_token(edgekeeper):
    assert "EDGEKEEPER_SIGNER__TOKEN" in edgekeeper("signer", "--port", 0, status=2).stderr


def test_a_worker_fetches_the_signers_keys_over_tls_and_cannot_rotate_them(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "signer.pem")
    signer = Command(tmp_path, EDGEKEEPER_HOME="signer", EDGEKEEPER_SIGNER__TOKEN="a-token-for-tests-only")
    command = [EDGEKEEPER, "signer", "--port", 0, "--certificate", "signer.pem", "--json"]
    with running(command, cwd=tmp_path, env=signer.environment, stdout=subprocess.PIPE, text=True) as service:
        url = json.loads(service.stdout.readline())["url"]
        worker = Command(tmp_path, EDGEKEEPER_HOME="worker", EDGEKEEPER_SIGNER__URL=url, SSL_CERT_FILE="ca.pem")
        assert worker.json("keys") == KeyFile(tmp_path / "signer" / "signing-key.json").document().model_dump()
        assert "on its machine" in worker("keys", "rotate", status=2).stderr
        service.terminate()
        service.communicate()
        assert service.returncode == 0
    assert not (tmp_path / "worker").exists()
