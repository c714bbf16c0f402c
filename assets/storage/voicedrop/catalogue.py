"""Every prefix and table of the app."""

from assets.storage.catalogue import Accounts, Catalogue, Prefix
from assets.storage.voicedrop import accounts, articles, community, mining, observed, referrals, sharing
from assets.storage.voicedrop.common import ANONYMOUS, USERS

VOICEDROP = Catalogue(
    accounts=Accounts(USERS, anonymous=ANONYMOUS),
    prefixes=[
        Prefix(USERS, "One folder per account: audio, articles and their sidecars, photos, settings.", lead=ANONYMOUS),
        Prefix("llmlogs/", "One object per call to a language model, by UTC date. Holds user text.", daily=True),
        Prefix("minelogs/", "One object per attempt to mine a recording, by UTC date.", daily=True),
        Prefix("shares/", "One object per article link (plain text) or shared prompt (JSON)."),
        Prefix("refhits/", "One object per visit to an invite or share page, under the visitor's IP address."),
        Prefix("community/", "One object per post in the feed, and under `reports/` one per reported post."),
        Prefix("links/", "One object per sign-in id, naming its account."),
        Prefix("invites/", "One object per invite code."),
        Prefix("config/", "One object per setting of the app. Some are secret, so all are counted and none is read."),
        Prefix("assets/", "One object per shared image."),
        Prefix("debug/", "Objects of unknown use."),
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
    observed=[
        observed.ACCOUNT,
        observed.LEDGER,
        observed.BUCKET,
        observed.MINT,
        observed.IAP_TXN,
        observed.IAP_SUB,
        observed.ENGAGEMENT,
    ],
)
