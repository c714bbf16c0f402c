"""Whether a command printed what a page shows."""

import re

_ID = r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}|(?=[a-f]*\d)[0-9a-f]{8})\b"
_TIME = r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"
_DURATION = r"\b\d[\d.,]* m?s\b|(?<=_ms: )\d+"
_VARYING = re.compile(f"(?P<id>{_ID})|(?P<time>{_TIME})|(?P<duration>{_DURATION})|(?P<any>…)")
_PATTERNS = {"id": f"({_ID})", "time": _TIME, "duration": f"(?:{_DURATION})", "any": ".*"}


def match_output(shown, printed):
    """The ids that were printed in place of those shown, or None if anything else differs."""
    pattern, ids = "", []
    for line in _lines(shown):
        if line == "…":
            pattern += r"(?:.*\n)*?"
            continue
        position = 0
        for found in _VARYING.finditer(line):
            pattern += re.escape(line[position : found.start()]) + _PATTERNS[found.lastgroup]
            ids += [found[0]] * (found.lastgroup == "id")
            position = found.end()
        pattern += re.escape(line[position:]) + r"\n"
    matched = re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(printed)))
    return dict(zip(ids, matched.groups(), strict=True)) if matched else None


def _lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
