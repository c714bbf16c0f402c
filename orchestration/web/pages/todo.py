"""Something that needs a person, with the next step."""

from typing import Literal, NamedTuple

_URGENCY = ("bad", "warn", "good")


class Todo(NamedTuple):
    tone: Literal["bad", "warn", "good"]
    subject: str
    text: str
    step: str
    href: str


def by_urgency(todos: list[Todo]) -> list[Todo]:
    return sorted(todos, key=lambda todo: _URGENCY.index(todo.tone))
