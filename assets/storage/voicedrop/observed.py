"""The tables that exist only in D1, which Edgekeeper reads and audits. `_uy` is millionths of a yuan."""

from functools import partial

from assets.storage.catalogue import Index, Schema
from assets.storage.voicedrop.common import integer, text

_usage = partial(Schema, database="usage")
_text = partial(text, required=True)
_integer = partial(integer, required=True)

ACCOUNT = _usage(
    name="account",
    description="One row per user with credit. Its balance is a cache: the buckets hold the true one.",
    columns=[
        text("user_sub"),
        *(_integer(name, default=0) for name in ("balance_uy", "granted_uy", "spent_uy")),
        _integer("created_at"),
        _integer("updated_at"),
    ],
    key=["user_sub"],
)

LEDGER = _usage(
    name="ledger",
    description="One row per grant or spend of credit.",
    columns=[
        integer("id"),
        _text("user_sub"),
        _integer("ts"),
        _text("kind"),
        _integer("amount_uy"),
        _text("reason"),
        text("detail"),
        _integer("balance_uy"),
    ],
    key=["id"],
    autoincrement=True,
    indexes=[Index("idx_ledger_user", ["user_sub", "ts"])],
)

BUCKET = _usage(
    name="bucket",
    description="One row per parcel of credit, with what remains of it and when it expires.",
    columns=[
        integer("id"),
        _text("user_sub"),
        _integer("amount_uy"),
        _integer("remaining_uy"),
        _text("source"),
        _integer("created_at"),
        integer("expires_at"),
    ],
    key=["id"],
    autoincrement=True,
    indexes=[Index("idx_bucket_user_exp", ["user_sub", "expires_at"])],
)

MINT = _usage(
    name="mint",
    description="One row per reward for feeding a post or for a referral.",
    columns=[
        integer("id"),
        _text("kind"),
        _text("subject_key"),
        text("share_id"),
        text("actor_sub"),
        _text("beneficiary_sub"),
        _integer("coins_uc"),
        _integer("price_uy"),
        _integer("actor_uy", default=0),
        _integer("beneficiary_uy"),
        text("detail"),
        _integer("ts"),
    ],
    key=["id"],
    autoincrement=True,
    indexes=[
        Index("idx_mint_once", ["kind", "subject_key", "actor_sub"], unique=True),
        Index("idx_mint_ts", ["ts"]),
        Index("idx_mint_pair", ["beneficiary_sub", "actor_sub"]),
        Index("idx_mint_share", ["share_id"]),
    ],
)

IAP_TXN = _usage(
    name="iap_txn",
    description="One row per App Store transaction.",
    columns=[
        text("transaction_id"),
        text("original_txn_id"),
        _text("user_sub"),
        text("product_id"),
        integer("expires_date"),
        text("environment"),
        integer("bucket_id"),
        _integer("processed_at"),
    ],
    key=["transaction_id"],
    indexes=[Index("idx_iap_txn_orig", ["original_txn_id"])],
)

IAP_SUB = _usage(
    name="iap_sub",
    description="One row per App Store subscription.",
    columns=[
        text("original_txn_id"),
        _text("user_sub"),
        text("product_id"),
        integer("expires_date"),
        text("status"),
        _integer("updated_at"),
    ],
    key=["original_txn_id"],
    indexes=[Index("idx_iap_sub_user", ["user_sub"])],
)

ENGAGEMENT = Schema(
    name="engagement",
    database="reco",
    description="One row per post, user and action: view, finish, like or report.",
    columns=[_text("share_id"), _text("user_sub"), _text("action"), _integer("created_at")],
    key=["share_id", "user_sub", "action"],
    indexes=[Index("idx_engagement_share", ["share_id"])],
    owner="user_sub",
)
