"""The app's folder of D1 migrations, as wrangler numbers and orders it."""

import re
from collections.abc import Sequence
from pathlib import Path

from assets.storage.catalogue import Schema
from resources.errors import UsageError

_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_NAME = r"""(?:\W?main\W?\.)?["'`\[]?(\w+)["'`\]]?"""
_TABLE_EVENT = re.compile(
    rf"\bCREATE\s+TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?{_NAME}|\bDROP\s+TABLE\s+(?:IF\s+EXISTS\s+)?{_NAME}"
    rf"|\bALTER\s+TABLE\s+{_NAME}\s+RENAME\s+TO\s+{_NAME}",
    re.IGNORECASE,
)


def tables_created(folder: Path) -> dict[str, Path]:
    """The tables that exist once all migrations are applied, in lower case, each with the file that makes it."""
    tables: dict[str, Path] = {}
    for file in _migrations(folder):
        sql = _COMMENT.sub(" ", file.read_text("utf-8", "replace")).lower()
        for created, dropped, old_name, new_name in _TABLE_EVENT.findall(sql):
            tables.pop(dropped or old_name, None)
            if name := created or new_name:
                tables[name] = file
    return tables


def write_migration(folder: Path, tables: Sequence[Schema]) -> Path:
    earlier = _migrations(folder)
    number = max((_number(folder, file) for file in earlier), default=0) + 1
    name = f"{number:04}_create_{tables[0].name}{'_and_more' * (len(tables) > 1)}"
    is_nested = earlier and all(file.parent != folder for file in earlier)  # As some ORMs lay them out.
    file = folder / name / earlier[-1].name if is_nested else folder / f"{name}.sql"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as written:
            written.write("\n".join(f"{statement};\n" for table in tables for statement in table.ddl()))
    except OSError as error:
        raise UsageError(f"No migration can be written into {folder}: {error.strerror}.") from None
    return file


def _migrations(folder: Path) -> list[Path]:
    files = [*folder.glob("*.sql"), *folder.glob("[0-9]*/*.sql")]
    return sorted((file for file in files if file.is_file()), key=lambda file: (_number(folder, file), file))


def _number(folder: Path, file: Path) -> int:
    found = re.match(r"\d+", file.relative_to(folder).parts[0])
    return int(found[0]) if found else 0
