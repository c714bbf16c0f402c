"""A small, sound history of VoiceDrop's money, with each oddity that the app really produces."""

import json

from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.clock import HOUR, from_iso
from resources.database.statements import insert_rows
from tests.support.migration import ADA, BEN

T = from_iso("2026-08-01")
OLD, EARLY, NAMED = "users/anon-0001/", "users/anon-0002/", "users/001234.apple-sign-in-id/"
TABLES = {table.name: table for table in VOICEDROP.schemas}


class Books:
    """Writes as the app does: buckets first, then the account and the ledger."""

    def __init__(self):
        self.rows = {name: [] for name in ("account", "ledger", "bucket", "mint", "iap_txn", "iap_sub")}

    def add(self, table, **row):
        if "id" in TABLES[table].names:
            row["id"] = len(self.rows[table]) + 1
        self.rows[table].append(dict.fromkeys(TABLES[table].names) | row)
        return self.rows[table][-1]

    def sign_up(self, user, amount=1000, ts=T, **options):
        self.add("account", user_sub=user, balance_uy=0, granted_uy=0, spent_uy=0, created_at=ts, updated_at=ts)
        return self.grant(user, amount, "signup", ts, **options)

    def grant(self, user, amount, reason, ts=T + 1, expires_at=None, has_bucket=True, **detail):
        self._book(user, "grant", amount, reason, ts, detail)
        return self.bucket(user, amount, reason, ts, expires_at) if has_bucket else None

    def bucket(self, user, amount, source, ts, expires_at=None):
        values = {"amount_uy": amount, "remaining_uy": amount, "created_at": ts, "expires_at": expires_at}
        return self.add("bucket", user_sub=user, source=source, **values)

    def spend(self, user, amount, bucket, reason="mine", ts=T + 2, **detail):
        bucket["remaining_uy"] -= amount
        self._book(user, "spend", amount, reason, ts, detail)

    def mint(self, kind, actor, beneficiary, actor_uy, beneficiary_uy):
        subject = actor if kind == "referral" else "an-article"
        parties = {"actor_sub": actor, "beneficiary_sub": beneficiary, "subject_key": subject}
        amounts = {"coins_uc": 1, "price_uy": 8_695_652, "actor_uy": actor_uy, "beneficiary_uy": beneficiary_uy}
        return self.add("mint", kind=kind, ts=T, **parties, **amounts)["id"]

    def subscribe(self, user, transaction, status):
        ends = T + 720 * HOUR
        bucket = self.grant(user, 500, "subscription", expires_at=ends + 6 * HOUR, txn_id=transaction)
        common = {"original_txn_id": transaction, "user_sub": user, "expires_date": ends}
        self.add("iap_txn", transaction_id=transaction, bucket_id=bucket["id"], processed_at=T, **common)
        self.add("iap_sub", status=status, updated_at=T, **common)
        return bucket

    def _book(self, user, kind, amount, reason, ts, detail):
        balance = sum(bucket["remaining_uy"] for bucket in self.rows["bucket"] if bucket["user_sub"] == user) + 7
        for account in self.rows["account"]:
            if account["user_sub"] == user:
                account["granted_uy" if kind == "grant" else "spent_uy"] += amount
                account["balance_uy"] = balance  # Off by seven throughout: balances form no chain, and are a cache.
        entry = {"kind": kind, "amount_uy": amount, "reason": reason, "balance_uy": balance}
        self.add("ledger", user_sub=user, ts=ts, detail=json.dumps(detail) if detail else None, **entry)

    def save(self, database):
        database.batch(insert_rows(TABLES[name].sql, rows) for name, rows in self.rows.items())


def sound_books():
    books = Books()
    ada, ben = books.sign_up(ADA), books.sign_up(BEN, 21_739_130)
    books.sign_up(NAMED)
    books.spend(ADA, 100, ada, "asr", stem="walk")
    books.spend(BEN, 100, ben, "asr", stem="walk")
    feed = books.mint("feed", BEN, ADA, 10, 30)
    books.grant(ADA, 30, "feed_author", feed_id=feed)
    books.grant(BEN, 10, "feed_curator", feed_id=str(feed))
    referral = books.mint("referral", BEN, ADA, 20, 40)
    books.grant(ADA, 40, "referral_author", ref_id=referral)
    books.grant(BEN, 20, "referral_new", ref_id=referral)
    books.subscribe(ADA, "2000001", "active")

    # Overdrawn; charged without a stem, and for a new reason; granted nothing, and less.
    books.spend(ADA, 5000, ada, "a-new-feature")
    for _ in range(2):
        books.spend(ADA, 1, ada, "asr")
    books.grant(ADA, 0, "campaign:none")
    books.grant(ADA, -5, "campaign:clawback")
    # A referrer at the daily cap.
    books.grant(NAMED, 20, "referral_new", ref_id=books.mint("referral", NAMED, ADA, 20, 0))
    # A refund after part was spent, and a transaction that came too late for a bucket.
    refunded = books.subscribe(BEN, "2000002", "revoked")
    books.spend(BEN, 200, refunded)
    refunded["remaining_uy"] = 0
    books.add("iap_txn", transaction_id="2000003", original_txn_id="2000002", user_sub=BEN, processed_at=T)
    # From before buckets, and from when retries charged again.
    books.sign_up(OLD, ts=from_iso("2026-06-20"), has_bucket=False)
    books.grant(OLD, 50, "campaign:june", from_iso("2026-06-30T01:00"), has_bucket=False)
    migrated = books.bucket(OLD, 1050, "migrated", from_iso("2026-06-30T09:00"))
    for _ in range(3):
        books.spend(OLD, 10, migrated, "asr", from_iso("2026-07-11"), stem="retried")
    # Spends before there was an account: one user went on to sign up, and one never did.
    for user in (EARLY, "users/anon-0003/"):
        books.spend(user, 9, books.bucket(user, 0, "overdraft", T - 5), ts=T - 5)
    books.spend(EARLY, 3, books.sign_up(EARLY))
    return books
