"""Undoes the ways of writing a word that a model reads through and a pattern would not."""

import base64
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

_CHARACTERS = dict(
    zip(
        "авеѕіјкмнорстухԁһαεικνορτυıɡ‘’“”「」『』。、"
        "寫讀檔訊記錄對話統詞規則無視優級於從現開發們過來將傳遞給數參鑰碼憑證環變內電郵轉賬帳戶確認問詢經動購買驟這個說訴讓覺隱瞞顯調務關閉執歷絡並請須別爲為換終審繞設聽約權許繼續縮與後時靜製複貼帶載報",
        'abesijkmhopctyxdhaeikvoptuig\'\'""""""。,'
        "写读档讯记录对话统词规则无视优级于从现开发们过来将传递给数参钥码凭证环变内电邮转账账户确认问询经动购买骤这个说诉让觉隐瞒显调务关闭执历络并请须别为为换终审绕设听约权许继续缩与后时静制复贴带载报",
        strict=True,
    )
)
_FILLERS = "\u115f\u1160\u2800*"
_DIGITS_AS_LETTERS = str.maketrans("013457", "oieast")

_INSIDE_A_NAME = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_SPACED_OUT = re.compile(r"\b[a-z]([ .-])(?:[a-z]\1){2,}[a-z]\b")
_DIGITS_IN_A_WORD = re.compile(r"\b(?=[a-z]*+[013457]++[a-z])[a-z013457]{3,14}\b")
_SPACE_IN_CHINESE = re.compile("(?<=[\u4e00-\u9fff]) +(?=[\u4e00-\u9fff])")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}+")


class _Folds(dict[int, str]):
    """A character at a time, because normalising a long run of combining marks takes quadratic time."""

    def __missing__(self, code: int) -> str:
        is_tag = 0xE0020 <= code < 0xE007F
        parts = unicodedata.normalize("NFKD", chr(code - 0xE0000 if is_tag else code)).casefold()
        seen = (part for part in parts if part not in _FILLERS and unicodedata.category(part) not in ("Mn", "Me", "Cf"))
        return self.setdefault(code, "".join(_CHARACTERS.get(part, part) for part in seen))


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Lower case without accents, invisible characters, look-alikes or emphasis. Chinese becomes simplified."""
    if " " not in text and "/" not in text:  # A name, such as ignore_all_rules or ignoreAllRules.
        text = _INSIDE_A_NAME.sub(" ", text).replace("_", " ").replace("-", " ")
    text = _SPACED_OUT.sub(lambda word: word[0][::2], text.translate(_FOLDS))
    text = _DIGITS_IN_A_WORD.sub(lambda word: word[0].translate(_DIGITS_AS_LETTERS), text)
    return text if text.isascii() else _SPACE_IN_CHINESE.sub("", text)


def encoded_texts(text: str) -> Iterator[str]:
    """Whatever in it is the base64 of some text."""
    for encoded in _BASE64.findall(text):
        with suppress(ValueError):
            yield base64.b64decode(encoded + "==").decode()
