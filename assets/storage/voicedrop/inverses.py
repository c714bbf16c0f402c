"""The way back from the moved tables' rows to the objects that the app's R2 code reads."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assets.storage.catalogue import Invalid, Inverse, ObjectDraft, RowEdit, Values, parse_json
from resources import javascript


def open_json(draft: ObjectDraft) -> dict[str, Any]:
    document = parse_json(draft.body) if draft.body is not None else {}
    if not isinstance(document, dict):
        raise Invalid("not a JSON object")
    return document


def save_json(draft: ObjectDraft, document: Mapping[str, Any]) -> None:
    draft.body = javascript.stringify(document).encode()


def object_per_row(key: str, fields: Mapping[str, str], **readers: Callable[[Any], Any]) -> Inverse:
    """`key` is a format for the row. `fields` has each column's field, and `readers` turn a column into its value."""

    def rewrite(draft: ObjectDraft, edits: Sequence[RowEdit]) -> None:
        if not (row := edits[0].after):
            draft.body = None
            return
        document = open_json(draft)
        for column in (column for column in edits[0].changed if column in fields):
            if row[column] is None:
                document.pop(fields[column], None)
            else:
                document[fields[column]] = readers[column](row[column]) if column in readers else row[column]
        save_json(draft, document)

    return Inverse(key.format_map, rewrite)


def rewrite_import_count(draft: ObjectDraft, edits: Sequence[RowEdit]) -> None:
    """The count is one field of a share. While sharing is switched off there is no object, and nothing to write."""
    if draft.body is not None:
        save_json(draft, open_json(draft) | {"importCount": edits[0].after["import_count"] if edits[0].after else 0})


def rewrite_prompt_list(draft: ObjectDraft, edits: Sequence[RowEdit]) -> None:
    document = open_json(draft)
    items = document["byItem"] = document["byItem"] if isinstance(document.get("byItem"), dict) else {}
    for edit in edits:
        if edit.after:
            earlier = items.get(edit.after["item_id"])
            items[edit.after["item_id"]] = _prompt_item(earlier if isinstance(earlier, dict) else {}, edit.after)
        elif edit.before:
            del items[edit.before["item_id"]]
    save_json(draft, document)


def _prompt_item(earlier: Mapping[str, Any], row: Values) -> dict[str, Any]:
    kept = {name: value for name, value in earlier.items() if name != "borrowed"}
    return (
        kept | {"code": row["code"], "createdAt": row["created_at"]} | ({"borrowed": True} if row["borrowed"] else {})
    )
