"""Processes that work through tasks in order, each at most one task ahead of the caller.

The workers of `multiprocessing` run the caller's main script again, and outlive a caller that is killed. These do
neither: each is a fresh interpreter, which ends when its connection does.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from subprocess import DEVNULL, Popen
from typing import Generic, NamedTuple, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class WorkerError(Exception):
    """A worker was killed, or its task raised. The message names only the kind, as an error can quote user data."""


class _Failure(NamedTuple):
    kind: str


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class WorkerPool(Generic[Task, Result]):
    def __init__(self, open_worker: Callable[[], Callable[[Task], Result]], size: int) -> None:
        """Each worker calls `open_worker` once, and what that returns for each of its tasks. All must be picklable."""
        self._open_worker, self.size = open_worker, size
        self._processes: dict[Connection, Popen[bytes]] = {}

    def start(self) -> None:
        """Does not wait for them."""
        while len(self._processes) < self.size:
            with self._closing_on_failure():
                ours, theirs = Pipe()
                with theirs:
                    # -P: the user's folder may have a package that is named like one of ours.
                    command = [sys.executable, "-P", "-c", f"import {__name__} as pool; pool.serve({theirs.fileno()})"]
                    process = Popen(command, pass_fds=[theirs.fileno()], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
                self._processes[ours] = process
                ours.send(self._open_worker)

    def map(self, tasks: Iterable[Task]) -> Iterator[Result]:
        busy: deque[Connection] = deque()
        try:
            for task in tasks:
                self.start()
                results = [self._receive(busy.popleft())] if len(busy) == self.size else []
                busy.append(next(each for each in self._processes if each not in busy))
                with self._closing_on_failure():
                    busy[-1].send(task)
                while results:  # Not held here while the next one arrives.
                    yield results.pop()
            while busy:
                yield self._receive(busy.popleft())
        finally:
            if busy:  # Their results would pass for those of later tasks.
                self.close()

    def close(self) -> None:
        while self._processes:
            connection, process = self._processes.popitem()
            connection.close()
            process.kill()
            process.wait()

    def _receive(self, connection: Connection) -> Result:
        with self._closing_on_failure():
            result: Result | _Failure = connection.recv()
        if isinstance(result, _Failure):
            self.close()
            raise WorkerError(result.kind)
        return result

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError) as error:
            self.close()
            raise WorkerError(type(error).__name__) from None


def serve(descriptor: int) -> None:
    """What a worker does."""
    connection = Connection(descriptor)
    try:
        work = connection.recv()()
        while True:
            connection.send(work(connection.recv()))
    except Exception as error:
        connection.send(_Failure(type(error).__name__))
