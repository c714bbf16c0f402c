"""What is taken from a log object, and how a day of them is summed up. Only numbers and short names get through."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Entry = dict[str, Any]

_NAME = re.compile(r"@?[A-Za-z][\w./-]{0,63}", re.ASCII)
_RESULTS = ("mined", "empty", "blocked", "error")


@dataclass(frozen=True)
class LogFormat:
    entry: Callable[[Mapping[str, Any]], Entry | None]  # None for an object that is not to be counted.
    groups: Sequence[str]
    sums: Sequence[str]  # Every entry also has a `latency_ms`.

    def summarise(self, entries: Sequence[Entry]) -> tuple[Entry, list[Entry]]:
        """The day's totals, and the same figures for each group."""
        import pandas as pd

        frame = pd.DataFrame(entries, columns=[*self.groups, *self.sums, "latency_ms"]).astype({"latency_ms": float})
        rows = [
            dict(zip(self.groups, names, strict=True)) | self._figures(group)
            for names, group in frame.groupby(list(self.groups))
        ]
        return self._figures(frame), sorted(rows, key=lambda row: -row[self.sums[0]])

    def _figures(self, frame: "pd.DataFrame") -> Entry:
        latency = frame["latency_ms"].dropna()
        figures = {name: int(frame[name].sum()) for name in self.sums}
        quantiles = {"median_ms": 0.5, "p95_ms": 0.95}
        return figures | {name: round(latency.quantile(q)) if len(latency) else None for name, q in quantiles.items()}


def _model_call(body: Mapping[str, Any]) -> Entry | None:
    if body.get("kind") == "tool_runs":
        return None
    usage = _object(_object(body.get("response")).get("usage"))
    status = _amount(body.get("status", body.get("http_status"))) or 0
    return {
        "source": _name(body.get("source")),
        "model": _name(body.get("model")),
        "calls": 1,
        "errors": body.get("ok") is False or bool(body.get("error")) or status >= 400,
        "input_tokens": _amount(usage.get("input_tokens")) or 0,
        "output_tokens": _amount(usage.get("output_tokens")) or 0,
        "latency_ms": _amount(body.get("latency_ms")),
    }


def _mining_attempt(body: Mapping[str, Any]) -> Entry:
    result = body["result"] if body.get("result") in _RESULTS else "other"
    return {"result": result, "attempts": 1, "errors": result == "error", "latency_ms": _amount(body.get("elapsed_ms"))}


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _name(value: Any) -> str:
    return value if isinstance(value, str) and _NAME.fullmatch(value) else "other"


def _amount(value: Any) -> float | None:
    number = int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,12}", value) else value
    return number if type(number) in (int, float) and 0 <= number < 1e12 else None


FORMATS = {
    "llmlogs/": LogFormat(_model_call, ["source", "model"], ["calls", "errors", "input_tokens", "output_tokens"]),
    "minelogs/": LogFormat(_mining_attempt, ["result"], ["attempts", "errors"]),
}
