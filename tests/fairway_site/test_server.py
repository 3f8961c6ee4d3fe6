import os
import shutil
import socket
import sys
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import httpx
import pytest
from django.db import Error, connection

from fairway_site.urls import urlpatterns
from tasks.store.connection import last_event_id
from tests.fairway_site.project import DOWNLOADS, PAGES, PAGES_FROM_GIT, PANELS, fill

ROUTES = [*PAGES, *PAGES_FROM_GIT, *PANELS, *DOWNLOADS, "/attention", "/healthz"]
ROUTES += ["/catch-up/moved/", "/catch-up/upstream/", "/queue/diff/", "/queue/diff/news/"]
NOT_FOUND = "/queue/diff/file/?path=README.md"  # Nothing has passed the queue.


def files_of(folder):
    """SQLite's readers take their locks in the `-shm` file."""
    files = [path for path in folder.rglob("*") if path.is_file() and "-shm" not in path.name]
    return {path: path.read_bytes() for path in files}


@pytest.mark.slow
def test_every_route_refuses_writes_and_changes_nothing(fairway, repo, serve):
    fill(fairway, repo)
    http = serve().http
    written, files = last_event_id(), files_of(repo.path.parent)

    for route in [*ROUTES, "/static/live.js"]:
        response = http.get(route)
        assert response.status_code == 200, route
        assert "script-src 'self';" in response.headers["content-security-policy"]
    assert http.get(NOT_FOUND).status_code == 404
    for route in [*ROUTES, NOT_FOUND, "/static/live.js", "/events", "/nowhere"]:
        for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            response = http.request(method, route, content="status=done")
            assert (response.status_code, response.headers["allow"]) == (405, "GET, HEAD")
    for route in ("/", "/events"):
        response = http.head(route)
        assert (response.status_code, response.content) == (200, b"")

    assert last_event_id() == written
    assert [path for path, _ in files_of(repo.path.parent).items() ^ files.items()] == []


def test_the_routes_above_are_all_that_there_are():
    paths = [route.partition("?")[0][1:] for route in [*ROUTES, NOT_FOUND]]
    assert [one for one in urlpatterns if not any(map(one.resolve, paths))] == []


def test_the_dashboards_connection_cannot_write(workspace, monkeypatch):
    monkeypatch.delitem(sys.modules, "fairway_site.asgi", raising=False)
    import_module("fairway_site.asgi")
    with pytest.raises(Error, match=r"read-?only"), connection.cursor() as cursor:
        cursor.execute("UPDATE tasks_task SET title = 'x'")


@pytest.mark.slow
def test_only_known_hosts_are_answered(serve, configure):
    http = serve().http

    def statuses(host):
        routes = ("/", "/events", "/healthz", "/static/live.js")
        return {http.head(route, headers={"Host": host}).status_code for route in routes}

    assert statuses("localhost:1234") == statuses("[::1]") == {200}
    assert statuses("fairway.example.com") == statuses("localhost.example.com") == {400}
    assert statuses("") == {400}
    configure('[dashboard]\nallowed_hosts = ["https://Fairway.example.com:8443/"]')
    assert statuses("fairway.example.com") == {401, 200}  # Only /healthz needs no token.
    assert statuses("other.example.com") == {400}


@pytest.mark.slow
def test_the_token_guards_everything_but_health(serve, monkeypatch):
    monkeypatch.setenv("FAIRWAY_DASHBOARD_TOKEN", "sésame:1")
    http = serve().http

    def statuses(value):
        routes = ("/", "/events", "/static/live.js", "/reports/cycle_time.csv")
        headers = {"Authorization": value.encode()}
        return {http.head(route, headers=headers).status_code for route in routes}

    assert statuses("Bearer sésame:1") == {200}
    assert statuses("Basic " + b64encode("anyone:sésame:1".encode()).decode()) == {200}
    for wrong in ("", "Bearer", "Bearer sésame", "sésame:1", "Basic é", "Basic YQ", "Basic YTpi"):
        assert statuses(wrong) == {401}
    assert http.get("/events").headers["www-authenticate"].startswith("Basic ")
    assert http.get("/healthz").text == "ok\n"


@pytest.mark.parametrize("token", ["", " "])
def test_listening_beyond_loopback_needs_a_token(fairway, monkeypatch, token):
    monkeypatch.setenv("FAIRWAY_DASHBOARD_TOKEN", token)
    assert fairway.refused("dashboard", "--listen", "0.0.0.0:0")["code"] == "token_required"


def test_a_port_in_use_is_a_clear_error(fairway, configure):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        configure(f'[dashboard]\nlisten = "127.0.0.1:{port}"')
        error = fairway.refused("dashboard")
    assert error["message"] == (
        f"Port {port} on 127.0.0.1 is in use, perhaps by another dashboard. "
        "`--listen 127.0.0.1:0` takes a free one."
    )


@pytest.mark.parametrize("listen", ["localhost", "127.0.0.1:70000", "http://localhost:1/", "::1"])
def test_an_address_that_cannot_be_read_is_refused(fairway, listen):
    assert fairway.refused("dashboard", "--listen", listen)["code"] == "invalid_address"


def test_ctrl_c_ends_it_quietly_with_a_stream_open(serve):
    dashboard = serve()
    with dashboard.events() as events:
        assert dashboard.stop() == (0, "", "")
        with pytest.raises(httpx.TransportError):
            events.next()


def test_a_request_that_cannot_be_read_is_a_bad_one(serve):
    http = serve().http
    for route in ("/", "/events", "/healthz"):
        header = {"Content-Type": "text/plain; x*=bogus''%ff"}
        assert http.get(route, headers=header).status_code == 400
        assert http.get(f"{route}?{'a&' * 2000}").status_code == 400


@pytest.mark.slow
def test_slow_git_holds_up_only_the_panels_that_ask_it(fairway, repo, serve, tmp_path, monkeypatch):
    fill(fairway, repo)
    (slow := tmp_path / "bin" / "git").parent.mkdir()
    slow.write_text(
        f"#!/bin/sh\ntouch {tmp_path}/asked-$$\nuntil [ -e {tmp_path}/go ]; do sleep 0.1; done\n"
        f'exec {shutil.which("git")} "$@"\n'
    )
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", f"{slow.parent}:{os.environ['PATH']}")
    http = serve().http

    with ThreadPoolExecutor(8) as pool:
        panels = [pool.submit(http.get, route) for route in [*PANELS, *PANELS][:8]]
        try:
            while len(list(tmp_path.glob("asked-*"))) < 4:
                time.sleep(0.02)
            assert {http.get(route).status_code for route in [*PAGES, "/healthz"]} == {200}
            assert sum(not panel.done() for panel in panels) >= 4
        finally:
            (tmp_path / "go").touch()
    assert {panel.result().status_code for panel in panels} == {200}
