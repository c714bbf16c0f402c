"""What is taken from the app's log objects. Only numbers and short names get through."""

import re
from collections.abc import Mapping
from typing import Any

from assets.storage.catalogue import LogFormat

_NAME = re.compile(r"@?[A-Za-z][\w./-]{0,63}", re.ASCII)
_RESULTS = ("mined", "empty", "blocked", "error")


def _model_call(body: Mapping[str, Any]) -> dict[str, Any] | None:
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


def _mining_attempt(body: Mapping[str, Any]) -> dict[str, Any]:
    result = body["result"] if body.get("result") in _RESULTS else "other"
    return {"result": result, "attempts": 1, "errors": result == "error", "latency_ms": _amount(body.get("elapsed_ms"))}


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _name(value: Any) -> str:
    return value if isinstance(value, str) and _NAME.fullmatch(value) else "other"


def _amount(value: Any) -> float | None:
    number = int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,12}", value) else value
    return number if type(number) in (int, float) and 0 <= number < 1e12 else None


MODEL_CALLS = LogFormat(_model_call, ["source", "model"], ["calls", "errors", "input_tokens", "output_tokens"])
MINING_ATTEMPTS = LogFormat(_mining_attempt, ["result"], ["attempts", "errors"])
