"""AWS Signature Version 4, for requests with no body.

botocore's signer takes as much CPU as all the rest of a small read. A test holds the two to the same signatures.
"""

import hashlib
import hmac
import time
from functools import reduce
from typing import NamedTuple

_EMPTY_BODY = hashlib.sha256().hexdigest()
_SIGNED = "host;x-amz-content-sha256;x-amz-date"


class S3Keys(NamedTuple):
    key_id: str
    secret: str


class S3Signer:
    def __init__(self, keys: S3Keys, host: str) -> None:
        self._keys, self._host, self._second = keys, host, -1

    def headers(self, method: str, path: str, query: str, second: int) -> dict[str, str]:
        """The path and the query are escaped, and the query is sorted."""
        if second != self._second:
            self._set_time(second)
        named = f"host:{self._host}\nx-amz-content-sha256:{_EMPTY_BODY}\nx-amz-date:{self._time}\n"
        request = f"{method}\n{path}\n{query}\n{named}\n{_SIGNED}\n{_EMPTY_BODY}"
        text = f"AWS4-HMAC-SHA256\n{self._time}\n{self._scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signed = f"SignedHeaders={_SIGNED}, Signature={_mac(self._key, text).hex()}"
        return {
            "Host": self._host,
            "X-Amz-Date": self._time,
            "X-Amz-Content-SHA256": _EMPTY_BODY,
            "Authorization": f"AWS4-HMAC-SHA256 Credential={self._keys.key_id}/{self._scope}, {signed}",
        }

    def _set_time(self, second: int) -> None:
        self._second, self._time = second, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(second))
        self._scope = f"{self._time[:8]}/auto/s3/aws4_request"
        self._key = reduce(_mac, self._scope.split("/"), f"AWS4{self._keys.secret}".encode())


def _mac(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), "sha256")
