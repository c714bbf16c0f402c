"""A loopback proxy that delays and counts requests. It passes bytes on unparsed, so it costs little CPU."""

import asyncio
import threading
from collections import Counter
from contextlib import contextmanager


class Proxy:
    def __init__(self, upstream_port, delay):
        self.upstream_port, self.delay = upstream_port, delay
        self.url = None
        self._counts = Counter()

    def count(self, data):
        if data.startswith((b"GET ", b"HEAD ", b"POST ")):
            line = data[: data.find(b"\r")]
            self._counts["LIST" if b"list-type=2" in line else line[: line.find(b" ")].decode()] += 1

    def take_counts(self):
        """Requests by method since the last call, with listings apart from other GETs."""
        counts, self._counts = self._counts, Counter()
        return counts


class _Side(asyncio.Protocol):
    other = None

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.other.transport.write(data)

    def connection_lost(self, error):
        if self.other:
            self.other.transport.close()


class _Client(_Side):
    def __init__(self, proxy):
        self._proxy = proxy

    def connection_made(self, transport):
        super().connection_made(transport)
        transport.pause_reading()
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop = asyncio.get_running_loop()
        _, self.other = await loop.create_connection(_Side, "127.0.0.1", self._proxy.upstream_port)
        self.other.other = self
        self.transport.resume_reading()

    def data_received(self, data):
        self._proxy.count(data)
        if self._proxy.delay:
            asyncio.get_running_loop().call_later(self._proxy.delay, self.other.transport.write, data)
        else:
            super().data_received(data)


@contextmanager
def counting_proxy(upstream_port, delay=0.0):
    proxy, loop = Proxy(upstream_port, delay), asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(lambda: _Client(proxy), "127.0.0.1", 0, backlog=2048))
    proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield proxy
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
