"""Which object keys feed a table."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property

from assets.storage.catalogue.key_templates import key_templates

MASK = "***"
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)(\*?)\}")


class Source:
    """Keys under one top-level prefix that match a regular expression. Its named groups are the key's parts."""

    def __init__(self, prefix: str, pattern: str, *, personal: Collection[str] = (), start: str = "") -> None:
        self.prefix = prefix  # Ends in a slash, or is empty for the whole bucket.
        self.start = start or prefix  # What all of its keys begin with. A namespace is listed from there.
        self.pattern = re.compile(pattern, re.DOTALL)
        self.personal = frozenset(personal)

    @classmethod
    def template(
        cls, template: str, *, personal: Collection[str] = (), beside: Collection[str] | None = None
    ) -> "Source":
        """From `shops/{shop}/orders/{id}.json`. A `{part}` holds no slash; a `{part*}` may.

        In a namespace, where colons divide keys, `beside` gives the other templates. A `{part}` then also ends at a
        colon, if one follows it here or in one of those: `user:{id}` leaves alone the keys of `user:{id}:posts`.
        """
        start, *rest = _PLACEHOLDER.split(template)
        shapes = [] if beside is None else [_PLACEHOLDER.sub("{}", each) for each in (template, *beside)]
        pattern, shape = re.escape(start), start
        for name, star, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            ends_at_colon = any(other.startswith(shape + "{}:") for other in shapes)
            pattern += f"(?P<{name}>{'.' if star else '[^/:]' if ends_at_colon else '[^/]'}+){re.escape(text)}"
            shape += "{}" + text
        return cls(start[: start.find("/") + 1], pattern, personal=personal, start=start)

    @staticmethod
    def check(source: str) -> str:
        """Returns a template that is well-formed. Raises ValueError, with the fix."""
        if source.startswith(("/", "./")) or re.match(r"\w+://", source):
            raise ValueError("it must start at the top of the bucket, with no slash or bucket name before it")
        parts = re.findall(r"\{([A-Za-z_]\w*)\*?\}", source, re.ASCII)
        if re.search(r"[{}*\\]", re.sub(r"\{[A-Za-z_]\w*\*?\}", "", source, flags=re.ASCII)):
            raise ValueError(
                "write it with forward slashes, and each part that varies as {name}, or {name*} across them"
            )
        if len(set(parts)) < len(parts):
            raise ValueError("two parts have the same name. Rename one")
        if "}{" in source:
            raise ValueError("nothing separates two of its parts. Make them one")
        if not source or source.endswith("/"):
            raise ValueError(f"it must match whole keys, as in {source}{{id}}.json")
        return source

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.pattern.groupindex)

    def keys_with(self, parts: Mapping[str, str]) -> list[str] | None:
        """Each key that has these parts. None if the pattern leaves more than a few choices beside its parts."""
        if self._templates is None:
            return None
        values = [parts[name] or "" for name in self.parts]
        return [key for template in self._templates if self.pattern.fullmatch(key := template.format(*values))]

    def ends_in(self, suffix: str) -> bool:
        """Whether each of its keys is sure to."""
        return not suffix or all(template.endswith(suffix) for template in self._templates or [""])

    @cached_property
    def _templates(self) -> list[str] | None:
        return key_templates(self.pattern)

    def mask(self, key: str) -> str:
        if found := self.pattern.fullmatch(key):
            for start, end in sorted(map(found.span, self.personal), reverse=True):
                key = key[:start] + MASK + key[end:] if start >= 0 else key
        return key
