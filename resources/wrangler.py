"""The app's own wrangler file, which says what its bindings stand for."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from resources.errors import UsageError

BINDING = "binding:"
_FILES = ("wrangler.json", "wrangler.jsonc", "wrangler.toml")  # In the order in which wrangler looks for them.
_LOCAL_API = "cdn-cgi/local/explorer/api"


class BindingKind(NamedTuple):
    section: str
    called: str
    id_field: str
    preview_field: str  # What `wrangler dev` prefers.
    listed_by: str
    scheme: str
    local_path: str | None


R2 = BindingKind("r2_buckets", "an R2 bucket", "bucket_name", "preview_bucket_name", "r2 bucket list", "s3", None)
D1 = BindingKind("d1_databases", "a D1 database", "database_id", "preview_database_id", "d1 list", "d1", "d1/database")
KV = BindingKind(
    "kv_namespaces", "a KV namespace", "id", "preview_id", "kv namespace list", "kv", "storage/kv/namespaces"
)


@dataclass(frozen=True)
class WranglerFile:
    path: Path
    top: Mapping[str, Any]
    environment: str | None
    dev_url: str | None = None  # Of a running `wrangler dev`, whose local copies then stand in for Cloudflare's.

    @classmethod
    def read(cls, path: Path, environment: str | None, dev_url: str | None = None) -> Self:
        """`path` may be the app's folder."""
        path = next((path / name for name in _FILES if (path / name).is_file()), path)
        found = cls(path, _parse(path), environment, dev_url and dev_url.rstrip("/"))
        if environment is not None and environment not in found._environments:
            known = ", ".join(found._environments) or "none"
            raise UsageError(f"wrangler_env: {path.name} has no environment {environment}. It has {known}.")
        return found

    @property
    def account_id(self) -> str | None:
        """Unlike a binding, this is inherited."""
        written = self._section.get("account_id") or self.top.get("account_id")
        if written and not (_id(written) or self.dev_url):
            raise UsageError(f"wrangler: `account_id` in {self._place} is no id. Fix it, or set CLOUDFLARE_ACCOUNT_ID.")
        return _id(written)

    def address(self, kind: BindingKind, setting: str, written: str) -> str:
        """The address that `binding:NAME` stands for. Any other stays as it is."""
        if not written.startswith(BINDING):
            return written
        binding = self.binding(kind, setting, written)
        if not (found := self._id_of(kind, binding)):
            raise UsageError(
                f"{setting}: {binding['binding']} has no valid `{kind.id_field}` in {self._place}. "
                f"`npx wrangler {kind.listed_by}` shows it: add it there."
            )
        if self.dev_url and kind.local_path:
            return f"{self.dev_url}/{_LOCAL_API}/{kind.local_path}/{found}"
        return f"{kind.scheme}://{found}"

    def binding(self, kind: BindingKind, setting: str, written: str) -> Mapping[str, Any]:
        name = written.removeprefix(BINDING).strip()
        if found := _bindings(self._section, kind).get(name):
            return found
        if other := next((other for other in (R2, D1, KV) if name in _bindings(self._section, other)), None):
            raise UsageError(f"{setting}: {name} is {other.called} in {self._place}, and not {kind.called}.")
        advice = f"It has {', '.join(_bindings(self._section, kind)) or 'none'}."
        if elsewhere := [each for each, section in self._environments.items() if name in _bindings(section, kind)]:
            advice = f'The environment {elsewhere[0]} has it: set wrangler_env = "{elsewhere[0]}".'
        if name in _bindings(self.top, kind):
            advice = "The top level has it, but an environment inherits no binding."
        raise UsageError(f"{setting}: {self._place} has no binding {name} under `{kind.section}`. {advice}")

    def r2_endpoint(self, setting: str, written: str, account_id: str | None) -> str | None:
        """None for the usual one."""
        if self.dev_url:
            return f"{self.dev_url}/cdn-cgi/local/r2/s3"
        if not (jurisdiction := self.binding(R2, setting, written).get("jurisdiction")):
            return None
        if not _id(jurisdiction):
            raise UsageError(f'{setting}: its `jurisdiction` in {self._place} must be a name, such as "eu".')
        return account_id and f"https://{account_id}.{jurisdiction}.r2.cloudflarestorage.com"

    def migrations_folder(self, address: str) -> Path | None:
        """Of the database at this address, if it is one of the app's."""
        for binding in _bindings(self._section, D1).values():
            if self._id_of(D1, binding) == address.rstrip("/").rpartition("/")[2]:
                return (self.path.parent / str(binding.get("migrations_dir") or "migrations")).resolve()
        return None

    def _id_of(self, kind: BindingKind, binding: Mapping[str, Any]) -> str | None:
        if self.dev_url:
            return _id(binding.get(kind.preview_field) or binding.get(kind.id_field) or binding["binding"])
        return _id(binding.get(kind.id_field))

    @property
    def _environments(self) -> dict[str, Mapping[str, Any]]:
        sections = self.top.get("env")
        return {name: s for name, s in sections.items() if isinstance(s, dict)} if isinstance(sections, dict) else {}

    @property
    def _section(self) -> Mapping[str, Any]:
        return self.top if self.environment is None else self._environments[self.environment]

    @property
    def _place(self) -> str:
        return self.path.name + (f" (env.{self.environment})" if self.environment else "")


def _parse(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        raise UsageError(f"wrangler: there is no wrangler file at {path}.")
    if path.suffix.lower() not in (".toml", ".json", ".jsonc"):
        raise UsageError(f"wrangler: {path.name} must be a .toml, .json or .jsonc file.")
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        import json5

        parsed = json5.loads(text)
    except UnicodeDecodeError:
        raise UsageError(f"wrangler: {path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"wrangler: {path.name} cannot be read: {str(error).replace('<string>:', 'line ')}.") from None
    if not isinstance(parsed, dict):
        raise UsageError(f"wrangler: {path.name} must hold one JSON object.")
    return parsed


def _bindings(section: Mapping[str, Any], kind: BindingKind) -> dict[str, Mapping[str, Any]]:
    entries = section.get(kind.section, [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise UsageError(f"wrangler: `{kind.section}` must be a list of bindings, as [[{kind.section}]] is in TOML.")
    return {str(entry["binding"]): entry for entry in entries if "binding" in entry}


def _id(value: Any) -> str | None:
    """None also for a template's placeholder, such as `<your id>`."""
    return value if isinstance(value, str) and re.fullmatch(r"\w[\w-]*", value, re.ASCII) else None
