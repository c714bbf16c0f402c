"""The figures of one day of log entries."""

from collections.abc import Sequence

import pandas as pd

from assets.storage.catalogue.log_format import LogEntry, LogFormat

_QUANTILES = {"median_ms": 0.5, "p95_ms": 0.95}


def day_figures(log_format: LogFormat, entries: Sequence[LogEntry]) -> tuple[LogEntry, list[LogEntry]]:
    """The day's totals, and the same figures for each group, the largest first."""
    groups, sums = list(log_format.groups), log_format.sums
    frame = pd.DataFrame(entries, columns=[*dict.fromkeys([*groups, *sums, "latency_ms"])])
    for name in (*sums, "latency_ms"):
        frame[name] = pd.to_numeric(frame[name], errors="coerce").astype(float)
    for name in groups:
        frame[name] = [value if isinstance(value, str) else "other" for value in frame[name]]
    grouped = frame.groupby(groups) if groups else ()
    rows = [dict(zip(groups, names, strict=True)) | _figures(group, sums) for names, group in grouped]
    return _figures(frame, sums), sorted(rows, key=lambda row: [-row[name] for name in sums[:1]])


def _figures(frame: pd.DataFrame, sums: Sequence[str]) -> LogEntry:
    latency = frame["latency_ms"].dropna()
    totals = {name: float(frame[name].sum()) for name in sums}
    figures = {name: int(total) if total.is_integer() else total for name, total in totals.items()}
    return figures | {name: round(latency.quantile(q)) if len(latency) else None for name, q in _QUANTILES.items()}
