"""A catalogue written in Python, named by `catalogue = "module:attribute"`."""

import sys
import traceback
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from assets.storage.catalogue import Catalogue
from assets.storage.declared.mistakes import asset_clashes, schema_mistakes
from resources.digest import digest
from resources.errors import UsageError
from resources.ops.schema import ops_columns
from resources.settings import SECTION_NAME, Settings


@cache
def import_catalogue(reference: str, folder: Path) -> Catalogue:
    said = f'catalogue = "{reference}"'
    name, _, attribute = reference.partition(":")
    if name.endswith(".py") or not all(part.isidentifier() for part in (*name.split("."), attribute)):
        raise UsageError(f'{said}: write it as "module:attribute", such as "tables:CATALOGUE" for tables.py.')
    before = set(sys.modules)
    try:
        module = _import(name, folder)
    except Exception as error:
        raise UsageError(f"{said}: {_explain(error, name, folder)}") from None
    catalogue = getattr(module, attribute, None)
    if not isinstance(catalogue, Catalogue):
        raise UsageError(f"{said}: {name} has no Catalogue of that name. Add {attribute} = Catalogue(tables=[...]).")
    for position, table in enumerate(catalogue.schemas):
        for mistake in schema_mistakes(table, catalogue.schemas[:position]):
            raise UsageError(f"{said}, table {table.name}: {mistake}.")
    for path, clash in asset_clashes(catalogue):
        raise UsageError(f'{said}: {clash}. Add NamedPrefix("{path}", asset="...") to its prefixes.')
    for mistake in _extension_mistakes(catalogue):
        raise UsageError(f"{said}: {mistake}.")
    imported = (getattr(sys.modules[loaded], "__file__", None) for loaded in set(sys.modules) - before)
    return _versioned(
        catalogue, {Path(file) for file in imported if file and _is_own(file, folder)} | _package_files(module, name)
    )


def _import(name: str, folder: Path) -> ModuleType:
    """The folder's module is imported under a package of its own, so that no name in it can clash with ours."""
    path = folder.joinpath(*name.split("."))
    if not (path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()):
        return import_module(name)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # For its own imports. Last, so that it shadows nothing.
    package = ModuleSpec(f"project_{digest(str(folder))}", None, is_package=True)
    package.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(package.name, module_from_spec(package))
    return import_module(f"{package.name}.{name}")


def _explain(error: Exception, name: str, folder: Path) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
        return f"there is no {name.replace('.', '/')}.py in {folder}, and no such module is installed."
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_own(frame.filename, folder)]
    place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}: " if frames else ""
    kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
    return " ".join(f"{place}{kind}{error}".split())


def _is_own(file: str, folder: Path) -> bool:
    return Path(file).is_relative_to(folder) and "site-packages" not in Path(file).parts


def _extension_mistakes(catalogue: Catalogue) -> Iterator[str]:
    """In what a catalogue adds beside its tables. Each would otherwise be passed over, or fail only in a run."""
    tables = {("d1", table.database, table.name) for table in catalogue.schemas}
    checks = [check for audit in catalogue.audits for check in audit.checks]
    for position, check in enumerate(checks):
        if check.asset not in tables:
            yield f"the check {check.name} is on {'/'.join(check.asset)}, which is not in `tables` or `observed`"
        if any((check.asset, check.name) == (other.asset, other.name) for other in checks[:position]):
            yield f"table {check.asset[-1]} has two checks called {check.name}. Rename one"
    for name in set(catalogue.audited_daily) - {database for _, database, _ in tables}:
        yield f"`audited_daily` names {name}, which is no table's database"
    for name in set(catalogue.accounts.keep if catalogue.accounts else ()) - {name for _, _, name in tables}:
        yield f"`keep` names {name}, which is not in `tables` or `observed`"
    for prefix in catalogue.prefixes:
        if prefix.format and not prefix.daily:
            yield f"the prefix {prefix.path} has a `format`, which is for logs. Add daily=True"
    for model in catalogue.settings:
        section = getattr(model, "section", "")
        if not SECTION_NAME.fullmatch(section) or section in Settings.model_fields:
            yield f'{model.__name__} needs a `section` in lower case that Edgekeeper does not use, such as "shop"'
    for table in catalogue.ops_tables:
        if tuple(ops_columns().get(table.name.lower(), table.names)) != table.names:
            yield f"`ops` already has a table {table.name}. Choose another name"


def _package_files(module: ModuleType, name: str) -> set[Path]:
    """Also those that a mapping imports only when it runs."""
    top = sys.modules[module.__name__.removesuffix(name) + name.partition(".")[0]]
    if folders := getattr(top, "__path__", None):
        return {file for folder in folders for file in Path(folder).rglob("*.py")}
    file = Path(top.__file__ or "")
    is_installed = top.__name__ == name
    return {file} if is_installed else set(file.parent.glob("*.py"))


def _versioned(catalogue: Catalogue, files: set[Path]) -> Catalogue:
    """An edit to any of these files makes the catalogue's tables be mapped again."""
    code = digest([zlib.crc32(file.read_bytes()) for file in sorted(files) if file.is_file()])
    return replace(catalogue, tables=[replace(table, version=f"{table.version}-{code}") for table in catalogue.tables])
