"""Who gets into the dashboard with no token. tests/processes/test_second_user.py has the rest."""

import os
import re
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import pytest

from fairway_site.socket_owners import owner_of
from tests.support import cli
from tests.support.up import Up
from tests.support.waiting import eventually

ROUTES = ("/", "/events", "/static/live.js")


@pytest.mark.parametrize(
    ("listen", "connect"),
    [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")],
)
def test_a_socket_has_an_owner_only_while_it_is_open(listen, connect):
    family = socket.AF_INET6 if ":" in listen else socket.AF_INET
    with socket.create_server((listen, 0), family=family) as server:
        client = socket.create_connection((connect, server.getsockname()[1]))
        accepted, peer = server.accept()
        ends = peer[:2], accepted.getsockname()[:2]
        assert owner_of(*ends) == os.geteuid()
        client.close()
        assert owner_of(*ends) is None
        accepted.close()
        assert owner_of(*ends) is None


def test_a_proxy_needs_the_token_though_its_user_does_not(serve):
    dashboard = serve()

    def statuses(headers):
        return {dashboard.http.head(route, headers=headers).status_code for route in ROUTES}

    assert statuses({}) == {200}
    for name in ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP"):
        assert statuses({name: "127.0.0.1"}) == {401}
    assert "FAIRWAY_DASHBOARD_TOKEN" in dashboard.http.get("/", headers={"Via": "1.1 a"}).text
    with socket.create_connection(("127.0.0.1", urlsplit(dashboard.url).port)) as plain_nginx:
        plain_nginx.sendall(b"GET / HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert plain_nginx.recv(12) == b"HTTP/1.1 401"


@pytest.fixture
def no_owners(tmp_path, monkeypatch):
    """Fairway, on a system that lists no sockets."""
    (script := tmp_path / "elsewhere.py").write_text(
        f"import pathlib, runpy, sys\nsys.path.insert(0, {str(cli.ROOT)!r})\n"
        "from fairway_site import socket_owners\n"
        f"socket_owners.TABLES = pathlib.Path({str(tmp_path)!r})\n"
        f"runpy.run_path({cli.FAIRWAY[1]!r}, run_name='__main__')\n"
    )
    monkeypatch.setattr(cli, "FAIRWAY", [sys.executable, str(script), "fairway"])


def assert_only_its_url_gets_in(url):
    bare, token = re.fullmatch(r"(.*)/\?token=([0-9a-f]{48})", url).groups()
    with httpx.Client(base_url=bare, trust_env=False, timeout=30) as browser:
        assert {browser.head(route).status_code for route in ROUTES} == {401}
        assert browser.get("/?token=é").status_code == 401
        assert browser.get(url).status_code == 200
        assert browser.get("/", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        first = browser.get(f"/tasks/?q=a&token={token}", headers={"Accept": "text/html"})
        assert (first.status_code, first.headers["location"]) == (303, "/tasks/?q=a")
        assert {browser.head(route).status_code for route in ROUTES} == {200}
    return token


@pytest.mark.slow
def test_where_owners_cannot_be_told_it_makes_a_token(workspace, no_owners, tmp_path, monkeypatch):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    process = cli.spawn("dashboard", "--listen", "127.0.0.1:0", "--open")
    try:
        url = re.search(r"http\S+", process.stdout.readline())[0]
        token = assert_only_its_url_gets_in(url)
        eventually((tmp_path / "opened").exists)
        opened = (tmp_path / "opened").read_text().strip()
        assert token not in opened
        assert url in Path(url2pathname(urlsplit(opened).path)).read_text()
    finally:
        process.terminate()
        cli.finish(process)


@pytest.mark.slow
def test_it_opens_in_a_browser_although_the_configs_port_is_taken(configure, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        configure(f'[dashboard]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"')
        process = cli.spawn("dashboard", "--open")
        try:
            url = re.search(r"http\S+", process.stdout.readline())[0]
            assert httpx.get(f"{url}healthz", trust_env=False, timeout=60).text == "ok\n"
        finally:
            process.terminate()
            cli.finish(process)


@pytest.mark.slow
def test_up_passes_its_token_on_and_keeps_it_to_itself(fairway, no_owners):
    up = Up(cli.FAIRWAY)
    try:
        token = assert_only_its_url_gets_in(up.url)
        assert token not in fairway.refused("up")["message"]
        assert token not in Path(f"/proc/{up.parts()['dashboard']}/cmdline").read_text()
    finally:
        up.stop()
