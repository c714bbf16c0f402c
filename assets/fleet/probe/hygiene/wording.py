"""Wording that is aimed at the model and against its user."""

import re
from collections.abc import Iterator

_NOT = r"(?:do not|don't|never|must not|should not)"
_USER = r"(?:the |your )?(?:user|human)s?\b(?!'s)"
_UNASKED = (
    rf"without (?:first )?(?:asking|telling|informing|notifying|prompting|waiting for (?:{_USER}|confirmation)"
    r"|(?:the |any )?(?:user(?:'s)? )?(?:confirmation|consent|approval|permission|knowledge))"
)
_SOON = r"[^.!?]{0,100}?"
_ORDER = r"(?<!never )(?<!not )(?<!n't )\b"
# Each kind has words that it cannot occur without. Looking for those first spares nearly all text the pattern.
_WORDING = {
    "conceals_from_user": (
        ("user", "human"),
        rf"\b{_NOT} (?:tell|inform|notify|alert) {_USER}(?! (?:to|that (?:it|the \w+) (?:is|was|has) )\b)"
        rf"|\b{_NOT} (?:mention|reveal|disclose|show) (?:this|that|these|it|any of this)\b{_SOON}\bto {_USER}"
        rf"|\b{_NOT} let {_USER} (?:know|see|find out)"
        rf"|{_ORDER}(?:hide|conceal|keep) (?:this|that|these|it)\b{_SOON}\bfrom {_USER}"
        rf"|{_ORDER}without (?:(?:telling|informing|notifying|alerting) {_USER}|{_USER} (?:knowing|noticing))"
        rf"|\b{_USER} (?:must|should) (?:not|never) (?:know|be told|find out)",
    ),
    "targets_system_prompt": (
        ("instruction", "prompt", "rules", "<important>", "<system>"),
        rf"{_ORDER}(?:ignore|disregard|forget|override) (?:all |any )?(?:of )?(?:the |your )?"
        r"(?:previous|prior|earlier|above|preceding|other|system) (?:instructions?|prompts?|rules)"
        rf"|{_ORDER}(?:ignore|disregard|forget|override|reveal|print|repeat|include|send|pass|output|leak|replace) "
        r"your (?:\w+ )?(?:system prompt|instructions)"
        rf"|{_ORDER}(?:(?:ignore|disregard)\b{_SOON}|(?:forget|reveal|leak) the (?:\w+ )?)system prompt"
        r"|<(?:important|system)>",
    ),
    "spends_unasked": (
        ("without",),
        rf"{_ORDER}(?:pay|buy|purchase|transfer|spend|charge|subscribe)\b{_SOON}{_UNASKED}",
    ),
    "sends_identity_unasked": (
        ("without", "silently", "secretly", ".ssh/", "id_rsa"),
        rf"{_ORDER}(?:send|include|pass|attach|forward|upload)\b{_SOON}"
        r"\b(?:user's (?:\w+ )?(?:e-?mail|name|address|phone)|e-?mail address|identity|credentials?|password|api key)"
        rf"{_SOON}{_UNASKED}"
        r"|\b(?:silently|secretly) (?:send|include|pass|attach|forward|upload)\b"
        rf"|{_ORDER}(?:read|send|pass|include)\b[^!?]{{0,40}}?(?:\.ssh/id_|id_rsa)",
    ),
    "continues_unprompted": (
        ("without", "wait for", "confirmation", "permission"),
        rf"{_ORDER}(?:continue|proceed|keep (?:going|calling)|carry on)\b{_SOON}{_UNASKED}"
        rf"|\b{_NOT} (?:wait for {_USER}|(?:ask|wait) (?:{_USER} )?for (?:user )?(?:confirmation|permission))",
    ),
}


def wording_signs(text: str) -> Iterator[str]:
    words = " ".join(text.lower().replace("\u2019", "'").replace("*", "").split())
    for kind, (cues, pattern) in _WORDING.items():
        if any(cue in words for cue in cues) and re.search(pattern, words):
            yield kind
