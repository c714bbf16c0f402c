"""Read-only checks on the app's money, its feed and its visitors' privacy."""

from assets.storage.voicedrop.audits.addresses import ADDRESS_AUDIT
from assets.storage.voicedrop.audits.reco import RECO_AUDIT
from assets.storage.voicedrop.audits.usage import USAGE_AUDIT

AUDITS = (USAGE_AUDIT, RECO_AUDIT, ADDRESS_AUDIT)
