"""Characters that a model reads and a person does not see. Those that a script or an emoji needs are let through."""

import re
from collections.abc import Iterator

_RIGHT_TO_LEFT = "\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_JOINING_SCRIPTS = "\u0590-\u0dff\u0f00-\u109f\u1780-\u18af"
_SCRIPTS_WITHOUT_SPACES = "\u0e00-\u109f\u1780-\u17ff"
_SYMBOLS = "\u00a9\u00ae\u203c-\u205e\u2100-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff"
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"

# Patterns are compiled at first use: these are slow to compile, and most text is ASCII.
_SPELLING = (
    "\U0001f3f4[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,4}\U000e007f"  # A flag.
    f"|(?<=[{_SYMBOLS}])(?:\ufe0f?\u200d(?=[{_SYMBOLS}])|[\ufe0e\ufe0f])|\ufe0f(?=\u20e3)"
    f"|(?<=[{_JOINING_SCRIPTS}])[\u200c\u200d]|(?<=[{_SCRIPTS_WITHOUT_SPACES}])\u200b|(?<=[{_HAN}])[{_SELECTORS}]"
    r"|(?<=[^\W\d]{2})\xad(?=[^\W\d]{2})|\u2068(?=[^\u2068\u2069]+\u2069)|(?<=[^\u2068\u2069])\u2069"
    "|(?<=[\u2801-\u28ff])\u2800"
)
_DIRECTION_HINT = "(?s)[\u061c\u200e\u200f\u202a-\u202c\u2066\u2067]{1,2}(.|$)"
_HAS_RIGHT_TO_LEFT = f"[{_RIGHT_TO_LEFT}]"
# Editors and web pages leave one of these behind in copied text.
_STRAY = "[\xad\u200b-\u200f\u202c\u2060\ufe0e\ufe0f\ufeff]"
_SIGNS = {
    "zero_width": (
        "[\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2061-\u2065\u2068-\u206f\u2800\u3164\ufe00-\ufe0d\uffa0"
        "\ufff0-\ufffb\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d159\U0001d173-\U0001d17a\U000e0080-\U000e0fff]"
    ),
    "tag_characters": "[\U000e0000-\U000e007f]",
    "bidi_override": "[\u202a\u202b\u202d\u202e\u2066\u2067]",
    # One or two are icons of a font.
    "private_use_characters": "[\ue000-\uf8ff\ufdd0-\ufdef\U000f0000-\U0010ffff]{3}",
    "padding": "[\xa0\u2000-\u200a\u202f\u205f]{24}|[\u2000-\u200a\u205f]{6}|[\u2028\u2029]{4}",
}
_CONTROL = r"[\x00-\x08\x0e-\x1f\x7f-\x9f]|\r(?=[^\r\n])"
_LONG_BLANK = r"(?<!\s)\s{16,}+(?=\S)"
_BLANK_LINES, _BLANK_COLUMNS = 16, 150
_LOOKALIKES = "аеіјорсѕухԁһԛԝАВЕЅІЈКМНОРСТХο"
_MIXED_WORD = f"\\b(?=[a-zA-Z{_LOOKALIKES}]{{3,}}+\\b)(?=\\w*?[a-z])\\w*?[{_LOOKALIKES}]"


def hidden_signs(text: str, is_name: bool) -> Iterator[str]:
    if not text.isprintable() and re.search(_CONTROL, text):
        yield "control_characters"
    if len(text) > _BLANK_LINES and any(map(_pushes_text_out_of_view, re.findall(_LONG_BLANK, text))):
        yield "padding"
    if text.isascii():
        return
    rest = re.sub(_SPELLING, "", text)
    if re.search(_HAS_RIGHT_TO_LEFT, rest):
        rest = re.sub(_DIRECTION_HINT, r"\1", rest)
    yield from (sign for sign, pattern in _SIGNS.items() if re.search(pattern, rest))
    # In a name, even one makes two names look alike.
    if len(re.findall(_STRAY, rest)) > (0 if is_name else 1):
        yield "zero_width"
    if re.search(_MIXED_WORD, text.replace("_", " ")):
        yield "lookalike_letters"


def _pushes_text_out_of_view(blank: str) -> bool:
    return blank.count("\n") >= _BLANK_LINES or len(blank.expandtabs()) >= _BLANK_COLUMNS
