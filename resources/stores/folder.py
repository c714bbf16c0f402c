"""A folder as a bucket: a key is a relative path, the ETag is the MD5, and the upload time is the mtime.

Metadata is in a file's extended attributes, such as `user.owner` and `user.content-type`.
"""

import errno
import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from resources.clock import Clock, wall_clock
from resources.errors import ObjectRefusedError, StoreError, UsageError
from resources.settings import setting_name
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed, OnPage, OnRead, Store, Traits, too_large
from resources.stores.metadata import CUSTOM_HEADER, HTTP_FIELDS, NO_METADATA, Metadata, from_headers

_ATTRIBUTE = "user."
_UPLOADING = ".edgekeeper-upload-"
_PATH = re.compile(r"(?:(?!\.\.?/)[^/\0]{1,255}/)+")  # No part is empty, `.`, `..` or too long.
_OPEN_FILES, _FETCHED_AHEAD = 64, 2**16
_FILES_PER_PAGE = 1000
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class FolderBucket(Store):
    traits = Traits(takes_conditions=True, is_local=True)  # It looks just before it writes.

    def __init__(self, root: Path, clock: Clock = wall_clock) -> None:
        self.root = root
        self.identity = str(root)
        self._clock = clock

    def scan(self, prefixes: Iterable[str], on_page: OnPage) -> None:
        with self._explained("listed"):
            for prefix in prefixes:
                for page in self._walk(prefix):
                    on_page(page)

    def scan_level(self, prefix: str, on_page: OnPage) -> list[str]:
        with self._explained("listed"):
            folders: list[str] = []
            for page in self._level(prefix, folders):
                on_page(page)
            return [folder for folder in folders if any(self._walk(folder))]

    def read_many(self, keys: Collection[str], on_read: OnRead) -> None:
        self._read_all(keys, on_read, has_body=True)

    def describe_many(self, keys: Collection[str], on_read: OnRead) -> None:
        self._read_all(keys, on_read, has_body=False)

    def etag(self, listed: Listed) -> str:
        with self._explained("read"), (self.root / listed.key).open("rb") as file:
            return hashlib.file_digest(file, "md5").hexdigest()

    def put(self, key: str, body: bytes, metadata: Metadata = NO_METADATA) -> str:
        if not _is_path(key):
            raise ObjectRefusedError("A folder cannot hold a key with an empty, `.` or `..` part.")
        path = self.root / key
        with self._explained("written"):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=_UPLOADING, delete=False) as file:
                file.write(body)
                _set_metadata(file.fileno(), metadata)
            with suppress(*_ABSENT):
                shutil.copymode(path, file.name)
            os.utime(file.name, ns=(self._clock() * 1_000_000,) * 2)
            Path(file.name).replace(path)
        return hashlib.md5(body).hexdigest()

    def delete(self, keys: Sequence[str]) -> None:
        with self._explained("written"):
            for key in filter(_is_path, keys):
                with suppress(*_ABSENT):
                    (self.root / key).unlink()
            # A bucket has no empty folders, and the name of one can be personal.
            for folder in sorted({parent for key in filter(_is_path, keys) for parent in Path(key).parents[:-1]})[::-1]:
                with suppress(OSError):
                    (self.root / folder).rmdir()

    def close(self) -> None:
        pass

    def _walk(self, prefix: str) -> Iterator[list[Listed]]:
        folders: list[str] = []
        yield from self._level(prefix, folders)
        for folder in folders:
            yield from self._walk(folder)

    def _level(self, prefix: str, folders: list[str]) -> Iterator[list[Listed]]:
        """The files, a page at a time. Adds to `folders` as it goes."""
        parent, slash, start = prefix.rpartition("/")
        path, page = parent + slash, list[Listed]()
        if slash and not _is_path(parent):
            return
        with suppress(*_ABSENT), _opened(f"{self.root}/{parent}") as folder, os.scandir(folder) as entries:
            for entry in entries:
                if not (name := entry.name).startswith(start) or name.startswith(_UPLOADING):
                    continue
                if entry.is_file():
                    try:
                        status = entry.stat()
                    except FileNotFoundError:
                        continue
                    page.append(Listed(path + name, status.st_size, _uploaded(status), _version(status)))
                    if len(page) == _FILES_PER_PAGE:
                        yield page
                        page = []
                elif entry.is_dir():
                    folders.append(f"{path}{name}/")
        yield page

    def _read_all(self, keys: Collection[str], on_read: OnRead, *, has_body: bool) -> None:
        """Several files are opened together, so that the disk fetches them at once."""
        self.require_root()
        waiting = iter(keys)
        while files := [(key, self._open(key, has_body=has_body)) for key in islice(waiting, _OPEN_FILES)]:
            try:
                for key, file in files:
                    on_read(key, _read(file, has_body=has_body) if isinstance(file, int) else file)
            finally:
                for _, file in files:
                    if isinstance(file, int):
                        os.close(file)

    def _open(self, key: str, *, has_body: bool) -> int | StoreError | None:
        try:  # A descriptor is cheaper than a file object.
            file = os.open(f"{self.identity}/{key}", os.O_RDONLY | os.O_NONBLOCK) if _is_path(key) else None
        except _ABSENT:
            return None
        except OSError as error:
            return StoreError(error.strerror)
        if sys.platform == "linux" and has_body and file is not None:
            try:  # noqa: SIM105 - `suppress` takes as long as the call
                os.posix_fadvise(file, 0, _FETCHED_AHEAD, os.POSIX_FADV_WILLNEED)
            except OSError:
                pass
        return file

    def require_root(self) -> None:
        if not self.root.is_dir():
            raise UsageError(f"The bucket folder {self.root} does not exist. Check {setting_name('bucket')}.")

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        self.require_root()
        try:
            yield
        except OSError as error:
            raise StoreError(f"The bucket folder {self.root} could not be {verb}: {error.strerror}.") from None


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    """An entry's status is then asked by its name alone, without walking its whole path again."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read(file: int, *, has_body: bool) -> Fetched | StoreError | None:
    try:
        if not stat.S_ISREG((status := os.fstat(file)).st_mode):
            return None
        if status.st_size > MAX_OBJECT_BYTES and has_body:
            return too_large()
        body, metadata = _content(file, status.st_size) if has_body else b"", _metadata(file)
    except OSError as error:
        return StoreError(error.strerror)
    etag = hashlib.md5(body).hexdigest()
    return Fetched(body, etag, _version(status), metadata, "", status.st_size, _uploaded(status))


def _content(file: int, size: int) -> bytes:
    """One read, unless the file turns out to have another size."""
    body = os.read(file, size + 1)
    return body if len(body) == size else body + b"".join(iter(lambda: os.read(file, 2**20), b""))


def _metadata(file: int) -> Metadata:
    if sys.platform != "linux":  # Python reads extended attributes only there.
        return NO_METADATA
    try:
        if not (attributes := os.listxattr(file)):
            return NO_METADATA
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return NO_METADATA
        raise
    names = [name for name in attributes if name.startswith(_ATTRIBUTE)]
    values = {name.removeprefix(_ATTRIBUTE): os.getxattr(file, name).decode(errors="replace") for name in names}
    headers = ((name if name.lower() in HTTP_FIELDS else CUSTOM_HEADER + name, text) for name, text in values.items())
    return from_headers(headers) if values else NO_METADATA


def _set_metadata(file: int, metadata: Metadata) -> None:
    http = {header: metadata.http[name] for header, name in HTTP_FIELDS.items() if name in metadata.http}
    for name, value in {**(metadata.custom or {}), **http}.items():
        os.setxattr(file, _ATTRIBUTE + name.lower(), value.encode())


def _is_path(key: str) -> bool:
    return bool(_PATH.fullmatch(f"{key}/"))


def _uploaded(status: os.stat_result) -> int:
    """A time set from a float can lie a few hundred nanoseconds short of its millisecond."""
    return (status.st_mtime_ns + 500) // 1_000_000


def _version(status: os.stat_result) -> str:
    """Tells a changed file without reading it, so that a listing opens no blob and no secret."""
    return "%x-%x-%x-%x" % (status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size)  # noqa: UP031 - faster
