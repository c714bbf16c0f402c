"""Where the app's objects are, opened on first use."""

from resources.bucket.address import open_bucket
from resources.bucket.base import Bucket
from resources.clock import Clock, wall_clock
from resources.settings import Settings


class Stores:
    def __init__(self, settings: Settings, clock: Clock = wall_clock, bucket: Bucket | None = None) -> None:
        self._settings, self._clock, self._bucket = settings, clock, bucket

    @property
    def bucket(self) -> Bucket:
        if self._bucket is None:
            self._bucket = open_bucket(self._settings, self._clock)
        return self._bucket

    def close(self) -> None:
        if self._bucket is not None:
            self._bucket.close()
