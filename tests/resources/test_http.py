"""The proxy variables, for every service that the operator names."""

import json
from contextlib import closing

import pytest

from resources.alerts import send_heartbeat
from resources.database.address import open_database
from resources.registry.client import read_registry
from resources.settings import Settings
from resources.stores.s3 import S3Bucket
from tests.support.servers import http_server

D1_RESULT = [{"success": True, "results": None, "meta": {}}]


def recording(requests):
    """Answers as any of the services, and so also stands in for a proxy in front of them."""

    def respond(method, path, headers, body):
        requests.append(headers)
        answer = {"success": True, "result": D1_RESULT, "servers": []}
        return 200, {"ETag": '"e"'}, b"" if method == "PUT" else json.dumps(answer).encode()

    return http_server(respond)


def use_every_service(url, home):
    settings = Settings(home=home, db={"core": f"{url}/d1/database/a"}, alerts={"heartbeat": f"{url}/heartbeat"})
    with closing(S3Bucket("app", endpoint=url, key_id="dummy", secret="dummy")) as bucket:
        bucket.get("read")
        bucket.put("written", b"")
    with closing(open_database(settings, "core")) as database:
        database.execute("SELECT 1")
    read_registry(url, "test", print, lambda seconds: None)
    send_heartbeat(settings)


@pytest.mark.parametrize(
    ("variables", "is_proxied"),
    [
        ({"HTTP_PROXY": "http://keeper:word@{proxy}"}, True),
        ({"all_proxy": "keeper:word@{proxy}", "no_proxy": "other.example"}, True),
        ({"HTTP_PROXY": "http://{proxy}", "NO_PROXY": "other.example, 127.0.0.1"}, False),
        ({"HTTP_PROXY": "http://{proxy}", "NO_PROXY": "*"}, False),
        ({"HTTPS_PROXY": "http://{proxy}"}, False),
    ],
)
def test_every_request_goes_where_the_variables_say(monkeypatch, tmp_path, variables, is_proxied):
    direct, proxied = [], []
    with recording(direct) as url, recording(proxied) as proxy:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy=proxy.removeprefix("http://")))
        use_every_service(url, tmp_path)
    assert (len(direct), len(proxied)) == ((0, 5) if is_proxied else (5, 0))
    assert [headers["Proxy-Authorization"] for headers in proxied] == ["Basic a2VlcGVyOndvcmQ="] * len(proxied)
