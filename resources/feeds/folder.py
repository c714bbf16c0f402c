"""The changes in a folder, as the operating system tells of them."""

import os
import threading
from itertools import islice
from pathlib import Path

import watchfiles

from resources.clock import Clock
from resources.errors import UsageError
from resources.feeds.base import ChangeFeed, Events


class FolderFeed(ChangeFeed):
    poll_seconds = 0.05
    has_memory = False

    def __init__(self, root: Path, clock: Clock) -> None:
        """Returns once the folder is being watched."""
        self.description = f"the folder {root}"
        self._root, self._clock = root, clock
        self._waiting: dict[str, int] = {}  # With the time of each key's first event.
        self._folders: set[str] = set()
        self._has_gap, self._error = False, ""
        self._lock, self._started, self._stop = threading.Lock(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()
        self._started.wait()

    def pull(self, limit: int) -> Events:
        if self._error:
            raise UsageError(f"The folder {self._root} cannot be watched: {self._error}.")
        with self._lock:
            taken = {key: self._waiting.pop(key) for key in list(islice(self._waiting, limit))}
            has_gap, self._has_gap = self._has_gap, False
            oldest = min(taken.values(), default=None)
            return Events(set(taken), len(taken), oldest_at=oldest, backlog=len(self._waiting), has_gap=has_gap)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        batches = watchfiles.watch(
            self._root, watch_filter=None, debounce=200, rust_timeout=100, yield_on_timeout=True, stop_event=self._stop
        )
        try:
            for changes in batches:
                if not self._started.is_set():
                    self._walk(str(self._root))
                    self._started.set()
                self._take({path for _, path in changes})
        except (OSError, RuntimeError) as error:  # Its text can hold a file's name.
            is_limit = "limit" in str(error)
            self._error = "raise fs.inotify.max_user_watches" if is_limit else type(error).__name__
        finally:
            self._started.set()

    def _take(self, paths: set[str]) -> None:
        """A folder that is moved has one event, and its files have none."""
        present = {path for path in paths if Path(path).is_dir()}
        gone = (paths - present) & self._folders
        self._folders -= gone
        files = (paths - present - gone).union(*map(self._walk, present - self._folders))
        emptied = {str(Path(path).parent) for path in paths} if gone else set()
        with self._lock:
            self._has_gap |= bool(gone - emptied)
            for path in files:
                self._waiting.setdefault(Path(path).relative_to(self._root).as_posix(), self._clock())

    def _walk(self, top: str) -> list[str]:
        """Notes the folders, and returns the files."""
        files = []
        for folder, _, names in os.walk(top):
            self._folders.add(folder)
            files += [f"{folder}/{name}" for name in names] if self._started.is_set() else []
        return files
