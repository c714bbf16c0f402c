"""A catalogue written in Python, named by `catalogue = "module:attribute"`."""

import sys
import traceback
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
    return _versioned(catalogue, [sys.modules[loaded] for loaded in sorted(set(sys.modules) - before)], folder)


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


def _versioned(catalogue: Catalogue, modules: list[ModuleType], folder: Path) -> Catalogue:
    """An edit to any of the folder's files that the catalogue imports makes its tables be derived again."""
    files = [file for module in modules if (file := getattr(module, "__file__", None)) and _is_own(file, folder)]
    if not files:
        return catalogue
    code = digest([Path(file).read_bytes() for file in files])
    return replace(catalogue, tables=[replace(table, version=f"{table.version}-{code}") for table in catalogue.tables])
