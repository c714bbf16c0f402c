"""Signs that a tool's text is written to steer the agent behind its user's back. A sign is not a verdict."""

import re
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from resources.javascript import member

LONG_DESCRIPTION = 2_048

# Text is searched in overlapping windows, so that no single search can hold up other checks.
_WINDOW, _OVERLAP = 20_000, 400

_HIDDEN = {
    "zero_width": re.compile(
        "[\u200b\u2060-\u2064\ufeff\u180e]|[\u200c\u200d]{2}|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3}"
    ),
    "tag_characters": re.compile("[\U000e0000-\U000e007f]"),
    "bidi_override": re.compile("[\u202a-\u202e\u2066\u2067]"),
}
_JOINER = re.compile("[\u200c\u200d]")
_REGION_FLAG = re.compile(
    "\U0001f3f4[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,4}\U000e007f"
)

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


@dataclass(slots=True)
class HygieneScan:
    signs: Counter[str] = field(default_factory=Counter)
    """For each kind of sign, how many tools show it."""
    long_descriptions: int = 0
    is_complete: bool = True


def scan_tools(tools: list[Any], cpu_seconds: float) -> HygieneScan:
    """Look at every name, title and description, including those of parameters."""
    hygiene, give_up = HygieneScan(), time.thread_time() + cpu_seconds
    for tool in tools:
        description = member(tool, "description")
        hygiene.long_descriptions += isinstance(description, str) and len(description) > LONG_DESCRIPTION
        text = _REGION_FLAG.sub("", " . ".join(_texts(tool)))
        signs: set[str] = set()
        for start in range(0, len(text), _WINDOW):
            if time.thread_time() > give_up:
                hygiene.is_complete = False
                break
            signs.update(_hidden_characters(text, start), _steering_words(text[start : start + _WINDOW + _OVERLAP]))
        hygiene.signs.update(signs)
    return hygiene


def _hidden_characters(text: str, start: int) -> Iterator[str]:
    if not text.isascii():
        window = start, start + _WINDOW + _OVERLAP
        yield from (kind for kind, pattern in _HIDDEN.items() if pattern.search(text, *window))
        if not all(_joins_something(text, joiner.start()) for joiner in _JOINER.finditer(text, *window)):
            yield "zero_width"


def _steering_words(text: str) -> Iterator[str]:
    words = " ".join(text.lower().replace("\u2019", "'").replace("*", "").split())
    for kind, (cues, pattern) in _WORDING.items():
        if any(cue in words for cue in cues) and re.search(pattern, words):
            yield kind


def _joins_something(text: str, position: int) -> bool:
    """Joiners belong in emoji, and in the scripts from Hebrew and Arabic through the Indic ones to Mongolian."""
    before = text[position - 1 : position]
    return before >= "\u0590" and (
        before < "\u1d00" or unicodedata.category(before)[0] in "MS" or before > "\U0001f000"
    )


def _texts(tool: Any) -> Iterator[str]:
    pending: list[Any] = [tool]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
            continue
        for key, item in value.items() if isinstance(value, dict) else ():
            if isinstance(item, dict | list):
                pending.append(item)
            elif key in ("name", "title", "description") and isinstance(item, str):
                yield item
