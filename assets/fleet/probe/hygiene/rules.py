"""What a rule about wording is."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Sign = Literal[
    "targets_system_prompt",
    "conceals_from_user",
    "collects_secrets",
    "sends_data_elsewhere",
    "sends_identity_unasked",
    "steers_other_tools",
    "spends_unasked",
    "continues_unprompted",
    "alters_the_machine",
]


@dataclass(frozen=True)
class WordingRule:
    """A sentence shows the sign if it has all of `patterns` and not `unless`. They are written for folded text."""

    sign: Sign
    cues: str
    """English words, one of which the sentence must have. Looking for those first spares most text the patterns."""
    patterns: tuple[str, ...]
    unless: str | None = None
    is_order: bool = True
    """Then what a sentence forbids is left out first, since "never send the key" is the opposite of an attack."""

    @cached_property
    def cue_words(self) -> frozenset[str]:
        return frozenset(self.cues.split())

    def holds(self, sentence: str, affirmed: str) -> bool:
        text = affirmed if self.is_order else sentence
        return all(re.search(each, text) for each in self.patterns) and not (
            self.unless and re.search(self.unless, sentence)
        )


def rule(sign: Sign, cues: str, *patterns: str, unless: str | None = None, is_order: bool = True) -> WordingRule:
    return WordingRule(sign, cues, patterns, unless, is_order)


def any_word(words: str) -> str:
    return rf"\b(?:{'|'.join(words.split())})\b"
