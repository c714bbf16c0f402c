"""What holds in VoiceDrop's `usage` database.

Left out on purpose, because they do not hold: that an account's balance is its live credit or its grants less its
spends; that ledger balances form a chain; that amounts and balances are never negative; that the sign-up grant is
constant; that an active subscription is unexpired; that reasons are a closed set; that a user exists anywhere else.
"""

from assets.storage.catalogue import (
    Accounts,
    Audit,
    CheckResult,
    Invariants,
    Severity,
    breach_result,
    find_breaches,
    table_check,
)
from assets.storage.voicedrop.common import ANONYMOUS, USERS
from assets.storage.voicedrop.observed import ACCOUNT, LEDGER
from resources.clock import HOUR, from_iso
from resources.services import Services

_BUCKETS_SINCE = from_iso("2026-06-30")  # Earlier grants were folded into one `migrated` bucket.
_CHARGED_ONCE_SINCE = from_iso("2026-07-12")
_HIGHEST_PRICE = 8_695_652


def _detail(field: str) -> str:
    return f"iif(json_valid(detail), json_extract(detail, '$.{field}'), NULL)"


_LEDGER = Invariants(
    table="ledger",
    always={
        "A ledger row is a grant or a spend": "kind NOT IN ('grant', 'spend')",
        "A spend is above zero": "kind = 'spend' AND (amount_uy <= 0 OR typeof(amount_uy) NOT IN ('integer', 'real'))",
        "A ledger row's detail is NULL or JSON": "detail IS NOT NULL AND NOT json_valid(detail)",
    },
)

_BUCKETS = Invariants(
    table="bucket",
    always={
        "No more remains in a bucket than its amount": "remaining_uy > amount_uy",
        "An overdraft bucket has no amount, less than nothing left, and no expiry": (
            "source = 'overdraft' AND (amount_uy <> 0 OR remaining_uy >= 0 OR expires_at IS NOT NULL)"
        ),
    },
)

# Sorting the three tables together is faster than joining them, and finds the users that one of them lacks.
_USERS = Invariants(
    table="ledger",
    account_column="user_sub",
    rows="""(
        SELECT totals.*, account.user_sub IS NOT NULL AS has_account, granted_uy, spent_uy, balance_uy, created_at
        FROM (
          SELECT user_sub, sum(granted) AS granted, sum(spent) AS spent, sum(signups) AS signups, max(id) AS last_id,
                 sum(remaining) AS remaining, sum(refundable) AS refundable, sum(credits) AS credits
          FROM (
            SELECT user_sub, iif(kind = 'grant', amount_uy, 0) AS granted, iif(kind = 'spend', amount_uy, 0) AS spent,
                   kind = 'grant' AND reason = 'signup' AS signups, id, 0 AS remaining, 0 AS refundable,
                   kind = 'grant' AS credits
            FROM ledger
            UNION ALL
            SELECT user_sub, 0, 0, 0, NULL, remaining_uy,
                   iif(source = 'subscription' AND remaining_uy <= 0, amount_uy, 0), source <> 'overdraft'
            FROM bucket
            UNION ALL
            SELECT user_sub, 0, 0, 0, NULL, 0, 0, 0 FROM account)
          GROUP BY user_sub) AS totals
        LEFT JOIN account USING (user_sub)) AS person""",
    always={"A user has at most one sign-up grant": "signups > 1"},
    normally={
        "An account's granted total is the sum of its grants": "granted_uy <> granted",
        "An account has a sign-up grant": "has_account AND signups = 0",
        # A spend made before the account existed is in the ledger and an overdraft bucket only.
        "An account's spent total is the sum of its spends": """
            spent_uy <> spent AND spent - spent_uy NOT BETWEEN 0 AND (
              SELECT total(amount_uy) FROM ledger
              WHERE user_sub = person.user_sub AND kind = 'spend' AND ts <= person.created_at)""",
        "A user who was given credit has an account": "NOT has_account AND credits > 0",
        "An account's balance is that of its last ledger row": (
            "person.balance_uy <> (SELECT ledger.balance_uy FROM ledger WHERE id = last_id)"
        ),
        # A refund empties a subscription bucket and writes no ledger row.
        "What remains in a user's buckets is their grants less their spends and refunds": (
            "granted - spent - remaining NOT BETWEEN 0 AND refundable"
        ),
    },
)

_GRANTS_AND_BUCKETS = Invariants(
    table="ledger",
    account_column="user_sub",
    rows=f"""(
        SELECT user_sub, max(surplus) AS most, min(surplus) AS least FROM (
          SELECT user_sub, ts, sum(side) AS surplus FROM (
            SELECT user_sub, amount_uy, ts, reason, 1 AS side FROM ledger WHERE kind = 'grant'
            UNION ALL
            SELECT user_sub, amount_uy, created_at, source, -1 FROM bucket
            WHERE source NOT IN ('migrated', 'overdraft'))
          WHERE ts >= {_BUCKETS_SINCE} GROUP BY user_sub, ts, amount_uy, reason HAVING surplus <> 0) AS odd
        WHERE NOT EXISTS (
          SELECT 1 FROM bucket WHERE user_sub = odd.user_sub AND source = 'migrated' AND created_at >= odd.ts)
        GROUP BY user_sub)""",
    normally={
        "A grant has a bucket of the same amount, time and source": "most > 0",
        "A bucket has a grant of the same amount, time and reason": "least < 0",
    },
)

_LINKED_GRANTS = Invariants(
    table="ledger",
    rows="""(
        SELECT max(id) AS rowid, count(*) AS grants, field, link FROM (
          SELECT ledger.id, reason, part.key AS field, CAST(part.value AS TEXT) AS link
          FROM ledger, json_each(iif(json_valid(detail), detail, NULL)) AS part
          WHERE kind = 'grant' AND part.key IN ('feed_id', 'ref_id', 'txn_id') AND part.value IS NOT NULL)
        GROUP BY reason, field, link)""",
    always={
        "A reward or purchase is granted once for each reason": "grants > 1",
        "A grant's reward or purchase exists": """
            iif(field = 'txn_id', NOT EXISTS (SELECT 1 FROM iap_txn WHERE transaction_id = link),
                                  NOT EXISTS (SELECT 1 FROM mint WHERE id = link))""",
    },
)

_REWARDS = Invariants(
    table="mint",
    rows=f"""(
        SELECT mint.id AS rowid, mint.*, feed_author, feed_curator, referral_author, referral_new FROM mint LEFT JOIN (
          SELECT CAST(iif(reason GLOB 'feed_*', {_detail("feed_id")}, {_detail("ref_id")}) AS INTEGER) AS mint_id,
                 sum(amount_uy) FILTER (WHERE reason = 'feed_author') AS feed_author,
                 sum(amount_uy) FILTER (WHERE reason = 'feed_curator') AS feed_curator,
                 sum(amount_uy) FILTER (WHERE reason = 'referral_author') AS referral_author,
                 sum(amount_uy) FILTER (WHERE reason = 'referral_new') AS referral_new
          FROM ledger
          WHERE kind = 'grant' AND reason IN ('feed_author', 'feed_curator', 'referral_author', 'referral_new')
          GROUP BY mint_id) ON mint_id = mint.id)""",
    always={
        "A reward is for a feed or a referral": "kind NOT IN ('feed', 'referral')",
        "Nobody rewards themselves": "actor_sub = beneficiary_sub",
        "A referral's subject is its actor": "kind = 'referral' AND subject_key IS NOT actor_sub",
        "A coin's price is within the cap": f"price_uy > {_HIGHEST_PRICE}",
    },
    normally={
        "A feed reward is paid in full to author and curator": (
            "kind = 'feed' AND (coalesce(feed_author, 0) <> beneficiary_uy OR coalesce(feed_curator, 0) <> actor_uy)"
        ),
        # A side that has reached its daily cap gets nothing, and no grant.
        "A referral reward is paid to both sides": """
            kind = 'referral'
            AND (referral_author IS NULL AND beneficiary_uy <> 0 OR referral_new IS NULL AND actor_uy <> 0)""",
    },
)

_TRANSACTIONS = Invariants(
    table="iap_txn",
    always={
        "A transaction has a subscription of the same user": """
            NOT EXISTS (SELECT 1 FROM iap_sub
                        WHERE original_txn_id = iap_txn.original_txn_id AND user_sub = iap_txn.user_sub)""",
    },
    normally={
        "A transaction's bucket is its user's subscription bucket, and expires six hours after it": f"""
            bucket_id IS NOT NULL AND NOT EXISTS (
              SELECT 1 FROM bucket WHERE id = bucket_id AND user_sub = iap_txn.user_sub AND source = 'subscription'
                                         AND expires_at = expires_date + {6 * HOUR})""",
    },
)

_SUBSCRIPTIONS = Invariants(
    table="iap_sub",
    always={"A subscription is active or revoked": "coalesce(status, '') NOT IN ('active', 'revoked')"},
)

_TRANSCRIPTIONS = Invariants(
    table="ledger",
    rows=f"""(
        SELECT max(id) AS rowid, count(*) AS charges, {_detail("stem")} AS stem FROM ledger NOT INDEXED
        WHERE kind = 'spend' AND reason = 'asr' AND ts >= {_CHARGED_ONCE_SINCE} GROUP BY user_sub, stem)""",
    normally={"A recording's transcription is charged once": "charges > 1 AND stem IS NOT NULL"},
)

USAGE = (
    _LEDGER,
    _BUCKETS,
    _USERS,
    _GRANTS_AND_BUCKETS,
    _LINKED_GRANTS,
    _REWARDS,
    _TRANSACTIONS,
    _SUBSCRIPTIONS,
    _TRANSCRIPTIONS,
)


def _evaluate(services: Services) -> list[CheckResult]:
    breaches = find_breaches(services.database("usage"), USAGE)
    accounts = Accounts(USERS, ANONYMOUS)
    return [breach_result([b for b in breaches if b.is_error == is_error], accounts) for is_error in (True, False)]


USAGE_AUDIT = Audit(
    "usage",
    [
        table_check(LEDGER, "usage_is_valid", "What always holds in the usage database."),
        table_check(ACCOUNT, "usage_adds_up", "What holds there unless the app crashed or raced.", Severity.WARNING),
    ],
    _evaluate,
)
