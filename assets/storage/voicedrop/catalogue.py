"""The app as a catalogue: its prefixes and tables, and all else that it plugs into Edgekeeper."""

from typing import TYPE_CHECKING

from assets.storage.catalogue import Accounts, Catalogue, Prefix
from assets.storage.voicedrop import accounts, articles, community, mining, observed, referrals, sharing
from assets.storage.voicedrop.audits import AUDITS
from assets.storage.voicedrop.common import ANONYMOUS, USERS
from assets.storage.voicedrop.logs import MINING_ATTEMPTS, MODEL_CALLS
from assets.storage.voicedrop.traces import trace_account
from assets.storage.voicedrop.webhook import ANNOUNCEMENTS, MiningSettings
from resources.settings import Settings

if TYPE_CHECKING:
    import dagster as dg

_MONEY = (observed.ACCOUNT, observed.LEDGER, observed.BUCKET, observed.MINT, observed.IAP_TXN, observed.IAP_SUB)


def _definitions(settings: Settings) -> "dg.Definitions":
    from assets.storage.voicedrop.definitions import definitions  # Commands that start no job never import Dagster.

    return definitions(settings)


VOICEDROP = Catalogue(
    accounts=Accounts(
        USERS,
        anonymous=ANONYMOUS,
        trace=trace_account,
        keep={table.name: "the record of payments and credit" for table in _MONEY},
    ),
    prefixes=[
        Prefix(USERS, "One folder per account: audio, articles and their sidecars, photos, settings.", lead=ANONYMOUS),
        Prefix(
            "llmlogs/",
            "One object per call to a language model, by UTC date. Holds user text.",
            daily=True,
            format=MODEL_CALLS,
        ),
        Prefix(
            "minelogs/", "One object per attempt to mine a recording, by UTC date.", daily=True, format=MINING_ATTEMPTS
        ),
        Prefix("shares/", "One object per article link (plain text) or shared prompt (JSON)."),
        Prefix("refhits/", "One object per visit to an invite or share page, under the visitor's IP address."),
        Prefix("community/", "One object per post in the feed, and under `reports/` one per reported post."),
        Prefix("links/", "One object per sign-in id, naming its account."),
        Prefix("invites/", "One object per invite code."),
        Prefix("config/", "One object per setting of the app. Some are secret, so all are counted and none is read."),
        Prefix("assets/", "One object per shared image."),
        Prefix("debug/", "Objects of unknown use."),
    ],
    # A client may put any file into its own scope. The rest are settings, caches, markers and a withdrawn feature.
    ignore=[
        f"{folder}{{name*}}"
        for folder in (USERS, "config/", "assets/", "debug/", "feedback/", "ops/", "market/", "community/comments/")
    ],
    tables=[
        referrals.REFHITS,
        referrals.INVITES,
        sharing.SHARE_STATS,
        sharing.PROMPT_SHARES,
        articles.ARTICLES,
        articles.RECORDINGS,
        accounts.IDENTITIES,
        accounts.USER_PROFILES,
        accounts.PUSH_TOKENS,
        community.COMMUNITY_REPORTS,
        community.COMMUNITY_POSTS,
        mining.MINING_QUEUE,
        sharing.SHARES,
    ],
    observed=[*_MONEY, observed.ENGAGEMENT],
    audits=AUDITS,
    # D1 bills each row that is read, and on the free plan the app's own queries fail once the day's reads are used up.
    audited_daily=["usage"],
    settings=[MiningSettings],
    ops_tables=[ANNOUNCEMENTS],
    definitions=_definitions,
)
