"""The guard's and the login's decisions, in front of an app that takes everything."""

from urllib.parse import urlsplit

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from orchestration.web.guard import RequestGuard
from orchestration.web.login import Login, stored_token
from resources.errors import UsageError

TOKEN = "a1" * 24
HERE, PUBLIC = "http://127.0.0.1:3000", "https://keeper.example"


async def takes_everything(scope, receive, send):
    if scope["type"] == "http":
        await PlainTextResponse("taken")(scope, receive, send)
    else:
        await (socket := WebSocket(scope, receive, send)).accept()
        await socket.send_text("taken")


def client(login=True, at=HERE, **headers):
    guard = RequestGuard(takes_everything, Login(TOKEN) if login else None, "https://Keeper.example:443/")
    return TestClient(guard, base_url=at, headers=headers, follow_redirects=False)


def socket_opens(browser, headers=()):
    try:
        with browser.websocket_connect("ws://127.0.0.1:3000/graphql", headers=dict(headers)) as socket:
            return socket.receive_text() == "taken"
    except WebSocketDisconnect:
        return False


@pytest.fixture(params=["logged in", "without login"])
def admitted(request):
    """A browser that the login does not stop."""
    browser = client(login=request.param == "logged in")
    browser.get(f"/?token={TOKEN}")
    return browser


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": HERE, "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost:8000", "Origin": "http://localhost:8000"},  # An SSH tunnel.
        {"Host": "[::1]:8000", "Origin": "http://[::1]:8000"},
        {"Host": "keeper.example", "Origin": PUBLIC},  # A proxy that passes Host on,
        {"Origin": PUBLIC},  # and one that does not.
    ],
)
def test_our_own_pages_and_scripts_are_let_in(headers):
    browser = client(Authorization=f"Bearer {TOKEN}")
    assert browser.post("/graphql?op=Runs", json={}, headers=headers).text == "taken"
    assert socket_opens(browser, headers)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "page.example:3000"},
        {"Host": "page.example:3000", "Origin": "http://page.example:3000"},
        {"Host": "127.0.0.1.page.example"},
        {"Host": "keeper.example.page.example"},
        {"Host": "page.example", "X-Forwarded-Host": "keeper.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:3001"},
        {"Origin": "http://keeper.example", "Host": "keeper.example"},
        {"Origin": "null"},
        {"Origin": ""},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_a_foreign_host_or_page_is_refused(admitted, headers):
    assert admitted.get("/", headers=headers).status_code == 403
    assert admitted.post("/graphql", json={}, headers=headers).status_code == 403
    assert socket_opens(admitted)
    assert not socket_opens(admitted, headers)


def test_a_link_from_another_site_opens(admitted):
    assert admitted.get("/runs/1", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).is_success


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize(
    "target", ["/graphql?query=x", "/graphql?a=1&%71uery=x", "/%67raphql?query=x", "/graphql%0A?query=x"]
)
def test_graphql_in_a_url_is_refused(admitted, method, target):
    assert admitted.request(method, target).status_code == 405


@pytest.mark.parametrize(
    "kind",
    [
        None,
        "application/x-www-form-urlencoded",
        "multipart/form-data",
        "text/plain;application/json",
        "Application/JSON",
    ],
)
@pytest.mark.parametrize("path", ["/graphql?query=x", "/report_asset_check/d1"])
def test_only_json_may_be_posted(admitted, kind, path):
    assert admitted.post(path, content="{}", headers={"Content-Type": kind} if kind else {}).status_code == 415
    assert admitted.post(path, content="{}", headers={"Content-Type": "application/json; charset=utf-8"}).is_success


@pytest.mark.parametrize("browser", [client(), client(login=False), client(Host="page.example")])
def test_no_answer_can_be_framed(browser):
    headers = browser.get("/").headers
    assert (headers["X-Frame-Options"], headers["Content-Security-Policy"]) == ("DENY", "frame-ancestors 'none'")


def test_the_link_becomes_a_cookie_and_leaves_the_address_bar():
    browser = client()
    assert browser.get("/runs").status_code == 401
    assert not socket_opens(browser)
    reply = browser.get(f"/runs/a%20b?tab=all&token={TOKEN}")
    assert (reply.status_code, reply.headers["Location"]) == (303, "/runs/a%20b?tab=all")
    cookie = reply.headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "Secure" in cookie, TOKEN in cookie) == (True, False, False)
    assert browser.get("/runs").text == "taken"
    assert "Secure" in client(at=PUBLIC).get(f"/?token={TOKEN}").headers["Set-Cookie"]


@pytest.mark.parametrize("path", ["//page.example/", "/%5Cpage.example/"])
def test_the_link_leads_to_no_other_host(path):
    location = client().get(f"{HERE}{path}?token={TOKEN}").headers["Location"]
    assert (urlsplit(location).netloc, "\\" in location) == ("", False)


@pytest.mark.parametrize("wrong", ["", TOKEN[:-1], "上海"])
def test_a_wrong_token_gets_the_form_again(wrong):
    reply = client(Accept="text/html").get("/", params={"token": wrong})
    assert (reply.status_code, "Set-Cookie" in reply.headers) == (401, False)
    assert "not this server's token" in reply.text
    assert client().post("/graphql", json={}, headers={"Authorization": f"Bearer {wrong}".encode()}).status_code == 401


def test_the_token_is_private_and_lasts_until_its_file_is_deleted(tmp_path):
    token, file = stored_token(tmp_path), tmp_path / "ui-token"
    assert (stored_token(tmp_path), file.stat().st_mode & 0o777) == (token, 0o600)
    file.unlink()
    assert stored_token(tmp_path) != token
    file.write_text("short")
    with pytest.raises(UsageError, match="at least 32"):
        stored_token(tmp_path)
