"""The signing key on disk, with the public history of the keys before it. Retired private keys are not kept."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from resources.errors import UsageError
from resources.settings import Settings
from resources.signing.envelope import Envelope, Signable, Signature, pre_authentication_encoding
from resources.signing.fields import SigningError, StrictModel, decode_base64, encode_base64, timestamp
from resources.signing.keys import KeyDocument, PublicKey

# Windows reach this far past a rotation on both sides, for checks under way and for clocks that disagree.
OVERLAP = timedelta(minutes=10)
LOCK_SECONDS = 2


class _StoredKeys(StrictModel):
    private_key: str
    public: KeyDocument


@dataclass(frozen=True, slots=True)
class _LoadedKeys:
    private: Ed25519PrivateKey
    document: KeyDocument


class KeyFile:
    """The file is made at first use. Any number of processes may share it, and each notices a rotation at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_read: tuple[bytes, _LoadedKeys] | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.signer.key_file or settings.private_home() / "signing-key.json")

    def document(self, first_use: datetime | None = None) -> KeyDocument:
        """A key that has yet to be made is valid from `first_use`, or from now."""
        return self._open(first_use or datetime.now(UTC)).document

    async def keys(self) -> KeyDocument:
        return self.document()

    async def preflight(self) -> KeyDocument:
        return self.document()

    async def sign(self, payload: Signable) -> Envelope:
        keys = self._open(min(datetime.now(UTC), datetime.fromisoformat(payload.observed_at)))
        public = keys.document.keys[-1]
        if public.revoked_at or not public.covers(payload.observed_at):
            raise SigningError(
                f"Key {public.key_id} is not valid at {payload.observed_at}: "
                "check the clocks of the signer and the database, or run `edgekeeper keys rotate`."
            )
        body = payload.body()
        signature = keys.private.sign(pre_authentication_encoding(payload.payload_type, body))
        return Envelope(
            payloadType=payload.payload_type,
            payload=encode_base64(body),
            signatures=[Signature(keyid=public.key_id, sig=encode_base64(signature))],
        )

    async def close(self) -> None:
        self._last_read = None

    def rotate(self) -> KeyDocument:
        """Retire the key and make a new one. What the old key signed stays valid."""
        with self._locked():
            keys = self._read()
            return self._replace_key(keys.document.keys if keys else [], datetime.now(UTC)).document

    def revoke(self, key_id: str) -> KeyDocument:
        """Make everything that a key signed fail, whatever its date. The key in use is replaced as well."""
        with self._locked():
            keys = self._read()
            listed = keys.document.keys if keys else []
            if not keys or key_id not in [key.key_id for key in listed]:
                raise UsageError(f"There is no key {key_id} in {self.path}: `edgekeeper keys` lists them.")
            now = datetime.now(UTC)
            listed = [
                key.model_copy(update={"revoked_at": key.revoked_at or timestamp(now)}) if key.key_id == key_id else key
                for key in listed
            ]
            return (
                self._replace_key(listed, now) if listed[-1].revoked_at else self._write(keys.private, listed)
            ).document

    def _open(self, first_use: datetime) -> _LoadedKeys:
        if keys := self._read():
            return keys
        with self._locked():
            return self._read() or self._replace_key([], first_use)

    def _read(self) -> _LoadedKeys | None:
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SigningError(f"The key file {self.path} cannot be read: {error.strerror}.") from error
        if not self._last_read or self._last_read[0] != content:
            self._last_read = content, self._parse(content)
            with suppress(OSError):  # A copy often comes back readable by all. A read-only mount cannot be mended.
                if (mode := self.path.stat().st_mode) & 0o007:
                    self.path.chmod(mode & 0o700)
        return self._last_read[1]

    def _parse(self, content: bytes) -> _LoadedKeys:
        try:
            stored = _StoredKeys.model_validate_json(content)
            private = Ed25519PrivateKey.from_private_bytes(decode_base64(stored.private_key))
            if private.public_key() == stored.public.keys[-1].load():
                return _LoadedKeys(private, stored.public)
        except ValueError:
            pass  # Its message could quote the key.
        raise SigningError(
            f"{self.path} is not a valid key file: restore it from a backup, or move it away for a new key."
        )

    def _replace_key(self, history: Sequence[PublicKey], now: datetime) -> _LoadedKeys:
        private = Ed25519PrivateKey.generate()
        retired = [
            key.model_copy(update={"valid_until": key.valid_until or timestamp(now + OVERLAP)}) for key in history
        ]
        return self._write(private, [*retired, PublicKey.of(private.public_key(), timestamp(now - OVERLAP))])

    def _write(self, private: Ed25519PrivateKey, listed: list[PublicKey]) -> _LoadedKeys:
        """Readers take no lock, so the file appears whole or not at all, and is never readable by others."""
        document = KeyDocument(format_version=1, keys=listed)
        stored = _StoredKeys(private_key=encode_base64(private.private_bytes_raw()), public=document)
        descriptor, name = tempfile.mkstemp(dir=self.path.parent, prefix=f".{self.path.name}.")
        try:
            with os.fdopen(descriptor, "w") as draft:
                draft.write(stored.model_dump_json(indent=2) + "\n")
                draft.flush()
                os.fsync(descriptor)
            Path(name).replace(self.path)
        finally:
            Path(name).unlink(missing_ok=True)
        return _LoadedKeys(private, document)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{self.path}.lock", timeout=LOCK_SECONDS, mode=0o600):
                yield
        except OSError as error:
            cause = error.strerror or "another process holds its lock"
            raise SigningError(f"The key file {self.path} cannot be written: {cause}.") from error
