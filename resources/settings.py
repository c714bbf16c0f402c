"""Settings: `edgekeeper.toml` in the working directory, overridden by `.env`, overridden by the environment."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import reduce
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import product
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from resources.errors import UsageError
from resources.wrangler import BINDING, D1, KV, R2, WranglerFile

BUCKET = "bucket"  # Its name among the stores.
SETTINGS_FILE = "edgekeeper.toml"
HANDED_DOWN = "RESOLVED_EDGEKEEPER_SETTINGS"
SECTION_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")

_IN_A_SECTION = re.compile(f"edgekeeper_{SECTION_NAME.pattern}__")


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _networks(value: Any) -> list[IPv4Network | IPv6Network]:
    return [ip_network(str(network), strict=False) for network in _split_commas(value)]


def _web_address(value: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", value):
        raise ValueError("give a URL that starts with http:// or https://")
    _ = urlsplit(value).port  # Raises if it is no number.
    return value


def _namespace_names(addresses: dict[str, str]) -> dict[str, str]:
    for name in addresses:
        if name == BUCKET or not SECTION_NAME.fullmatch(name):
            raise ValueError(f"`{name}` cannot name a namespace. Give a short name in lower case, such as links")
    return addresses


Secret = Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value, when_used="json")]
Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Url = Annotated[str, AfterValidator(_web_address)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True)


AnySection = TypeVar("AnySection", bound=Section)


class R2Settings(Section):
    endpoint: Url | None = None
    access_key_id: Secret | None = None
    secret_access_key: Secret | None = None
    concurrency: int = Field(256, ge=1, le=1000)


class D1Settings(Section):
    requests_per_five_minutes: int = Field(600, ge=3)
    timeout_seconds: float = Field(40, gt=0)


class StorageSettings(Section):
    pending_seconds: int = Field(60, ge=0)
    kv_settling_seconds: int = Field(60, ge=0)
    # The journal, which tells our own writes, lasts seven days.
    quiet_seconds: int = Field(86_400, ge=0, le=6 * 86_400)
    large_table: int = Field(20_000, ge=1)
    lease_wait_seconds: int = Field(30, ge=0)


class FollowSettings(Section):
    queue: str | None = None
    max_lag_seconds: int = Field(600, ge=1)


class ProbeSettings(Section):
    # Each round chooses what is left out of these three.
    shards: int | None = Field(None, ge=0, le=100)
    batch: int | None = Field(None, ge=1)
    concurrency: int | None = Field(None, ge=1, le=200)
    allow: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode, BeforeValidator(_networks)] = ()
    operator: str | None = None
    contact: str | None = None


class SignerSettings(Section):
    key_file: Place | None = None
    url: Url | None = None
    token: Secret | None = None


class RegistrySettings(Section):
    url: Url | None = None


class PublishSettings(Section):
    folder: Place | None = None
    max_files: int = Field(20_000, ge=30)  # What Cloudflare Pages takes on its free plan.


class AlertSettings(Section):
    urls: Annotated[tuple[Secret, ...], NoDecode, BeforeValidator(_split_commas)] = ()
    heartbeat: Secret | None = None


class UiSettings(Section):
    port: int = Field(3000, ge=1, le=65535)
    url: Url | None = None
    login: bool = True


class KeepSettings(Section):
    """How many days each kind of record is kept. None is for good."""

    runs: int = Field(7, ge=1)
    ledger: int = Field(30, ge=7)
    logs: int | None = Field(None, ge=2)


class ClusterSettings(Section):
    postgres: Secret | None = None
    redis: Secret | None = None


class Settings(Section):
    """The resolved settings. Building one reads nothing from outside: `load_settings` does that."""

    home: Place = Field(Path(".edgekeeper"), validate_default=True)
    folder: Place = Field(Path(), validate_default=True)
    wrangler: str | None = None
    wrangler_env: str | None = None
    wrangler_dev: Url | None = None
    bucket: str | None = None
    kv: Annotated[dict[str, str], AfterValidator(_namespace_names)] = {}
    db: dict[str, str] = {}
    cloudflare_account_id: str | None = Field(None, validation_alias="cloudflare_account_id", pattern=r"^[\w-]+$")
    cloudflare_api_token: Secret | None = Field(None, validation_alias="cloudflare_api_token")
    catalogue: str | None = None
    table: list[dict[str, Any]] = []
    ignore: list[str] = []
    server: Any = Field(None, exclude=True, repr=False)  # Read by `resources.own_servers`. It may hold secrets.
    r2: R2Settings = R2Settings()
    d1: D1Settings = D1Settings()
    storage: StorageSettings = StorageSettings()
    follow: FollowSettings = FollowSettings()
    probe: ProbeSettings = ProbeSettings()
    signer: SignerSettings = SignerSettings()
    registry: RegistrySettings = RegistrySettings()
    publish: PublishSettings = PublishSettings()
    alerts: AlertSettings = AlertSettings()
    ui: UiSettings = UiSettings()
    keep: KeepSettings = KeepSettings()
    cluster: ClusterSettings = ClusterSettings()
    # Sections that are not ours, as they were written. A catalogue in Python can declare them; they may hold secrets.
    catalogue_sections: dict[str, dict[str, Any]] = Field({}, repr=False)

    @model_validator(mode="after")
    def _one_catalogue(self) -> Self:
        if self.catalogue and self.table:
            raise ValueError("give either `catalogue` or [[table]] entries, not both")
        return self

    @property
    def has_storage(self) -> bool:
        """The built-in app needs a bucket. One's own tables can do with namespaces alone."""
        names_a_store = any("store" in entry for entry in self.table)
        return bool(self.bucket or names_a_store or (self.kv and (self.table or self.catalogue)))

    def wrangler_file(self) -> WranglerFile | None:
        if self.wrangler is None:
            return None
        return WranglerFile.read(self.folder / Path(self.wrangler).expanduser(), self.wrangler_env, self.wrangler_dev)

    def private_home(self) -> Path:
        """The home folder, created if need be and readable by its owner only."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.home.stat().st_mode & 0o077:
            self.home.chmod(0o700)
        return self.home

    def handed_down(self) -> dict[str, str]:
        """The environment that gives a child process these settings, whatever `.env` Dagster loads there."""
        return {HANDED_DOWN: self.model_dump_json()}


class _LayeredSettings(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        env_prefix="EDGEKEEPER_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        dotenv_filtering="match_prefix",
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, dotenv_settings, InitSettingsSource(settings_cls, read_settings_file())


def load_settings() -> Settings:
    if handed_down := os.environ.get(HANDED_DOWN):
        return Settings.model_validate(json.loads(handed_down))
    _refuse_single_underscores(
        name for name, field in Settings.model_fields.items() if isinstance(field.default, Section | dict)
    )
    try:
        return with_bindings(_read_layers())
    except UnicodeDecodeError:
        raise UsageError(".env is not UTF-8 text. Save it as UTF-8.") from None
    except SettingsError as error:
        raise UsageError(f"Settings: {error}. Name one setting of it, as in EDGEKEEPER_DB__CORE.") from None
    except ValidationError as error:
        raise UsageError(" ".join(_explain(problem) for problem in error.errors())) from None


def with_bindings(settings: Settings) -> Settings:
    """With an address in place of each `binding:NAME`, and with the wrangler file's account unless one is set."""
    if not (wrangler := settings.wrangler_file()):
        addresses = (settings.bucket or "", *settings.db.values(), *settings.kv.values())
        needing = [address for address in addresses if address.startswith(BINDING)]
        for what in (*needing, *(name for name in ("wrangler_env", "wrangler_dev") if getattr(settings, name))):
            raise UsageError(f'{what} needs the app\'s wrangler file. Add wrangler = "wrangler.jsonc" at the top.')
        return settings
    account_id = settings.cloudflare_account_id or wrangler.account_id
    resolved: dict[str, Any] = {
        "cloudflare_account_id": account_id,
        "db": {name: wrangler.address(D1, f"db.{name}", address) for name, address in settings.db.items()},
        "kv": {name: wrangler.address(KV, f"kv.{name}", address) for name, address in settings.kv.items()},
    }
    if settings.bucket and settings.bucket.startswith(BINDING):
        resolved["bucket"] = wrangler.address(R2, "bucket", settings.bucket)
        endpoint = wrangler.r2_endpoint("bucket", settings.bucket, account_id)
        is_ours_kept = settings.r2.endpoint and not settings.wrangler_dev
        resolved["r2"] = settings.r2 if is_ours_kept else settings.r2.model_copy(update={"endpoint": endpoint})
    return settings.model_copy(update=resolved)


def setting_name(setting: str) -> str:
    """What to call a setting such as `db.core` in a message: by the file if that made it, and else by its variable."""
    variable = f"EDGEKEEPER_{setting.replace('.', '__').upper()}"
    with suppress(OSError, ValueError, LookupError, TypeError):
        variables = {**dotenv_values(".env", encoding="utf-8-sig"), **os.environ}
        if not any(name.upper() == variable and value for name, value in variables.items()):
            reduce(getitem, setting.split("."), read_settings_file())
            return f"`{setting}` in {SETTINGS_FILE}"
    return variable


def read_section(settings: Settings, name: str, model: type[AnySection]) -> AnySection:
    """One of the catalogue's own sections."""
    try:
        return model.model_validate(settings.catalogue_sections.get(name, {}))
    except ValidationError as error:
        problems = ({**problem, "loc": (name, *problem["loc"])} for problem in error.errors())
        raise UsageError(" ".join(map(_explain, problems))) from None


def refuse_unknown_sections(settings: Settings, declared: Collection[str]) -> None:
    _refuse_single_underscores(declared)
    for name, section in settings.catalogue_sections.items():
        if name not in declared:
            raise UsageError(_explain({"loc": [name, *section][:2], "type": "extra_forbidden"}))


def read_settings_file(folder: Path = Path()) -> dict[str, Any]:
    file = folder / SETTINGS_FILE
    try:
        return tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{SETTINGS_FILE} is not valid TOML: {error}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{SETTINGS_FILE} is not UTF-8 text. Save it as UTF-8.") from None


def _read_layers() -> Settings:
    """Pydantic reads only the sections that it has a field for, so each section that is not ours gets one."""
    variables = (name.lower() for name in (*os.environ, *dotenv_values(".env", encoding="utf-8-sig")))
    named = {name.removeprefix("edgekeeper_").partition("__")[0] for name in variables if _IN_A_SECTION.match(name)}
    named |= {
        name for name, value in read_settings_file().items() if isinstance(value, dict) and SECTION_NAME.fullmatch(name)
    }
    others = sorted(name for name in named if name not in Settings.model_fields and not hasattr(_LayeredSettings, name))
    if not others:
        return _LayeredSettings()
    fields: dict[str, Any] = {name: (dict[str, Any], Field({}, exclude=True, repr=False)) for name in others}
    read = create_model("Settings", __base__=_LayeredSettings, **fields)()
    sections = {name: section for name in others if (section := getattr(read, name))}
    settings = read.model_copy(update={"catalogue_sections": sections})
    if settings.table or not settings.has_storage:  # No catalogue in Python will be loaded, to declare them.
        refuse_unknown_sections(settings, ())
    return settings


def _refuse_single_underscores(sections: Iterable[str]) -> None:
    """EDGEKEEPER_DB_OPS would be passed over in silence, and the default used in its place."""
    for section, variable in product(sections, os.environ):
        if slip := re.fullmatch(rf"(EDGEKEEPER_{section})_([^_].*)", variable, re.IGNORECASE):
            raise UsageError(f"{variable} is not a setting. Two underscores follow a section: {slip[1]}__{slip[2]}.")


def _explain(problem: Any) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    reason = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    setting = ".".join(path)
    origin = setting.upper() if setting.startswith("cloudflare") else setting_name(setting)
    where = f"Setting {setting} ({SETTINGS_FILE if SETTINGS_FILE in origin else origin})" if path else "Settings"
    return f"{where}: {reason.removeprefix('Value error, ')}."
