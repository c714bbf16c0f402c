"""The S3 half of `bare.py`: aiohttp, a short signer, parallel listings, and reads from the first page on."""

import asyncio
import hashlib
import hmac
import os
import re
import time
from functools import reduce
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
import yarl

AT_ONCE = 256  # As Edgekeeper's default.
_ENTRY = re.compile(r"<Key>([^<]*)</Key><LastModified>([^<]*)</LastModified><ETag>([^<]*)</ETag>")
_TOKEN = re.compile(r"<NextContinuationToken>([^<]*)")


class Bucket:
    def __init__(self, url):
        self.url, self.session = urlsplit(url), aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self.time = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self.scope = f"{self.time[:8]}/auto/s3/aws4_request"
        secret = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
        self.key = reduce(lambda key, part: hmac.digest(key, part.encode(), "sha256"), self.scope.split("/"), secret)
        self.credential = f"AWS4-HMAC-SHA256 Credential={os.environ['AWS_ACCESS_KEY_ID']}/{self.scope}"

    async def get(self, path, query=""):
        path, names = self.url.path + path, "host;x-amz-date"
        request = f"GET\n{path}\n{query}\nhost:{self.url.netloc}\nx-amz-date:{self.time}\n\n{names}\nUNSIGNED-PAYLOAD"
        text = f"AWS4-HMAC-SHA256\n{self.time}\n{self.scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = hmac.digest(self.key, text.encode(), "sha256").hex()
        headers = {
            "x-amz-date": self.time,
            "x-amz-content-sha256": "UNSIGNED-PAYLOAD",
            "Authorization": f"{self.credential}, SignedHeaders={names}, Signature={signature}",
        }
        url = yarl.URL(f"http://{self.url.netloc}{path}?{query}", encoded=True)
        async with self.session.get(url, headers=headers, raise_for_status=True) as reply:
            return await reply.read()

    async def list(self, prefix, on_page):
        query = {"list-type": "2", "prefix": prefix}
        while True:
            page = (await self.get("", urlencode(sorted(query.items()), quote_via=quote))).decode()
            on_page(_ENTRY.findall(page))
            if not (token := _TOKEN.search(page)):
                return
            query["continuation-token"] = token[1]


def list_all(url, prefixes):
    async def run():
        bucket, found = Bucket(url), []
        async with bucket.session:
            await asyncio.gather(*(bucket.list(prefix, found.extend) for prefix in prefixes))
        return found

    return asyncio.run(run())


def read_all(url, row):
    async def run():
        bucket, keys, rows = Bucket(url), asyncio.Queue(), []

        def on_page(entries):
            for key, _, _ in entries:
                keys.put_nowait(key)

        async def list_keys():
            await asyncio.gather(*(bucket.list(f"orders/{digit}", on_page) for digit in "0123456789abcdef"))
            on_page([(None, None, None)] * AT_ONCE)

        async def read():
            while key := await keys.get():
                rows.append(row(key, await bucket.get(f"/{key}")))

        async with bucket.session:
            await asyncio.gather(list_keys(), *(read() for _ in range(AT_ONCE)))
        return rows

    return asyncio.run(run())
