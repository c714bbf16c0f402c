"""`refhits` and `invites`: who brought whom."""

from collections.abc import Iterator
from typing import Any

from assets.storage.catalogue import Expiry, Index, Invalid, Kind, Merge, Note, Source, Table, Unit
from assets.storage.voicedrop.common import integer, json_object, scope_in, text
from assets.storage.voicedrop.inverses import object_per_row
from resources.clock import HOUR
from resources.javascript import either, first_units

TEST_USERS = "users/test-"
TOKEN_LENGTH = 16


def _refhit(unit: Unit) -> Iterator[dict[str, Any] | Note]:
    if not (unit.parts["ts"].isascii() and unit.parts["ts"].isdigit()):
        raise Invalid("the key does not end in a time")
    body = json_object(unit)
    owner, token = scope_in(body, "owner"), either(body.get("token"), None)
    if owner.startswith(TEST_USERS):
        yield Note("hits for test users get no row")
    else:
        token = first_units(token, TOKEN_LENGTH) if isinstance(token, str) else token
        yield {**unit.parts, "owner": owner, "token": token}


def _invite(unit: Unit) -> Iterator[dict[str, Any]]:
    body = json_object(unit)
    owner, name = scope_in(body, "owner"), either(body.get("name"), "")
    yield {"code": unit.parts["code"].upper(), "owner": owner, "name": name, "ts": body.get("ts")}


REFHITS = Table(
    name="refhits",
    description="One row per visit to an invite or share page in the last 48 hours, for attributing a sign-up.",
    kind=Kind.MOVED,
    optional=True,
    step="P1",
    columns=[
        text("fingerprint", required=True, personal=True, description="The visitor's IP address, or a hash."),
        integer("ts", required=True),
        text("owner", required=True),
        text("token"),
    ],
    key=["fingerprint", "ts"],
    indexes=[Index("idx_refhits_ts", ["ts"]), Index("idx_refhits_owner", ["owner"])],
    owner="owner",
    expiry=Expiry("ts", after_ms=48 * HOUR, margin_ms=HOUR),
    sources=[Source("refhits/", r"refhits/(?P<fingerprint>.+)/(?P<ts>[^/]+)", personal=["fingerprint"])],
    derive=_refhit,
    inverse=object_per_row("refhits/{fingerprint}/{ts}", {"owner": "owner", "token": "token", "ts": "ts"}),
)

INVITES = Table(
    name="invites",
    description="One row per invite code.",
    kind=Kind.MOVED,
    optional=True,
    step="P1",
    columns=[
        text("code"),
        text("owner", required=True, merge=Merge.FIRST),
        text("name", required=True, default="", merge=Merge.NEWEST),
        integer("ts", required=True, merge=Merge.NEWEST),
    ],
    key=["code"],
    indexes=[Index("idx_invites_owner", ["owner"])],
    owner="owner",
    timestamp="ts",
    sources=[Source.template("invites/{code}")],
    from_key=lambda parts: {"code": parts["code"].upper()},
    derive=_invite,
    inverse=object_per_row("invites/{code}", {"owner": "owner", "name": "name", "ts": "ts"}),
    may_precede_account=True,
)
