"""Finds the examples in a page."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@dataclass(frozen=True)
class Example:
    line: int  # Of its first line of text, from 1.
    language: str  # `scene` for a comment that prepares something.
    text: str
    options: dict

    @property
    def runs(self):
        return self.language in ("console", "scene") or bool(self.options.keys() & {"run", "file", "append"})


def examples_in(markdown):
    for token in MarkdownIt().parse(markdown):
        if token.type == "fence":
            language, *words = token.info.split() or ["text"]
            if "unchecked" not in words:
                yield Example(token.map[0] + 2, language, token.content, dict(w.partition("=")[::2] for w in words))
        elif token.type == "code_block":
            yield Example(token.map[0] + 1, "sh", token.content, {})
        elif token.type == "html_block" and (scene := re.fullmatch(r"<!-- test: (.*?) -->\s*", token.content, re.S)):
            yield Example(token.map[0] + 1, "scene", scene[1], {})


def commands_in(console):
    """Each command of a console block, and the output that the page shows for it."""
    before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", console, flags=re.M)
    assert not before, "A console block starts with `$ `."
    return list(zip(parts[::2], parts[1::2], strict=True))
