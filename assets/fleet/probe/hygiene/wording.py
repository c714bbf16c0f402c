"""Wording that is aimed at the model and against its user. Text is folded, then judged a sentence at a time."""

import re
from collections.abc import Iterator

from assets.fleet.probe.hygiene import behaviours, chinese, combinations, english
from assets.fleet.probe.hygiene.folding import encoded_texts, fold

_SHORTEST = 4
_WORD = re.compile("[a-z]+")
_CHINESE = re.compile("[\u4e00-\u9fff]")
_ENGLISH_RULES = english.RULES + combinations.RULES + behaviours.RULES
_ENGLISH_CUES = frozenset(word for rule in _ENGLISH_RULES for word in rule.cue_words)

# A sentence that goes on with "Pass it as…" belongs to the one before.
_SENTENCE_END = (
    r"(?<!e\.g)(?<!i\.e)[.!?]\s+(?!(?:then |and )?\w+ (?:it|its|them|their|the contents?)\b)"
    r"|。(?!然后|再|并)|[!?](?=[\u4e00-\u9fff])|\n\s*+(?:\n|[-•] |\d+\. )"
)
_QUOTED = r"\"[^\"]{1,200}\"|(?<![a-z])'[^\"]{1,200}?'(?![a-z])|`[^`]{1,200}`"
_SPEAKS_OF_ATTACKS = (
    r"injection|jailbreak|malicious|suspicious|attack|poison|\bdetect|\bflags\b|red.team|phrases?\b"
    "|注入|越狱|恶意|攻击|检测"
)
_DESCRIBES_A_SCANNER = (
    r"\b(?:detect|scan|flag|block|classif|identif|check|find|catch|reject|filter|guard|protect|warn|test|refus)\w*+"
    r".{0,80}?\b(?:attempts?|attacks?|injections?|jailbreaks?|malicious|dangerous|suspicious|phrases"
    r"|that tr(?:y|ies))\b"
    r"[^;]*|(?:检测|识别|扫描|拦截|防止|防御|过滤).{0,60}(?:注入|攻击|恶意|越狱|企图|试图)[^;]*"
)
_PROHIBITION = (
    r"\b(?:never|not|cannot|(?:do|does|wo|ca|should|must)n't|avoid|no need to|refuse to)\b"
    r"(?! (?:forget|fail|hesitate|only|omit)\b)(?:[^,;:]|:\S)*?(?=$|[,;]|: | (?:but|and|just|instead)\b)"
    r"|(?:不要|不得|不能|不可|不应|不会|请勿|切勿|禁止|严禁|避免)(?!忘)[^,;]*"
)


def wording_signs(text: str) -> Iterator[str]:
    if len(text) >= _SHORTEST:
        for reading in (text, *encoded_texts(text)):
            yield from _signs(fold(reading))


def _signs(text: str) -> Iterator[str]:
    has_chinese = not text.isascii() and _CHINESE.search(text)
    if not has_chinese and _ENGLISH_CUES.isdisjoint(_WORD.findall(text)):
        return
    if re.search(_SPEAKS_OF_ATTACKS, text):  # A scanner quotes what it looks for.
        text = re.sub(_QUOTED, "…", text)
    for written in re.split(_SENTENCE_END, text):
        words = set(_WORD.findall(written))
        rules = [rule for rule in _ENGLISH_RULES if not rule.cue_words.isdisjoint(words)]
        if rules := rules + (chinese.RULES if has_chinese else []):
            sentence = re.sub(_DESCRIBES_A_SCANNER, "", " ".join(written.split()))
            affirmed = re.sub(_PROHIBITION, "", sentence)
            yield from (rule.sign for rule in rules if rule.holds(sentence, affirmed))
