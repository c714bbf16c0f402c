"""What one check may cost the server and us."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class ProbeBudget:
    seconds: float = 10.0
    closing_seconds: float = 1.0
    """Extra time in which to end a session, so that a slow server is not left holding it."""
    requests: int = 8
    """Later pages of the tool list, and the lists of prompts and resources, are counted by `pages` instead."""
    answers: int = 3
    """To the server's own requests, such as `ping`."""
    redirects: int = 3
    pages: int = 10
    tools: int = 5_000
    body_bytes: int = 16 * 2**20
    """All replies together, after decompression."""
    pieces: int = 1_000_000
    """JSON values and stream lines. They, more than bytes, are what parsing spends time and memory on."""
    depth: int = 200
    """How deeply a tool list may nest. Whatever is stored must be readable without running out of stack."""
    scan_seconds: float = 2.0
    """Processor time for searching the tools' text."""
