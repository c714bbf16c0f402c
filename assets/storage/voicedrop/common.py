"""What the app's tables and mappings share."""

from functools import partial
from typing import Any

from assets.storage.catalogue import ByLeadingHex, Column, Invalid, Unit

USERS = "users/"
ANONYMOUS = "users/anon-"
SCOPE = r"(?P<user_sub>users/[^/]+/)"
BY_USER = ByLeadingHex("user_sub", lead=ANONYMOUS)

text = partial(Column, type="TEXT")
integer = partial(Column, type="INTEGER")


def json_object(unit: Unit) -> dict[str, Any]:
    body = unit.json()
    if not isinstance(body, dict):
        raise Invalid("not a JSON object")
    return body


def scope_in(body: dict[str, Any], field: str) -> str:
    if not isinstance(scope := body.get(field), str) or not scope:
        raise Invalid(f"`{field}` does not name an account")
    return scope
