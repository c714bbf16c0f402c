"""Whether a process on this machine is still the one that was recorded."""

import psutil

_CLOCK_MARGIN_SECONDS = 10


def is_running(pid: int, since: float) -> bool:
    """A process that began after `since` has only inherited the number. The margin is for a corrected clock."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < since + _CLOCK_MARGIN_SECONDS
    except psutil.NoSuchProcess:
        return False
