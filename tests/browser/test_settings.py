"""The dashboard where teams run it: on PostgreSQL, behind nginx, in Firefox, and with no git."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import connections
from playwright.sync_api import expect

from tests.browser.firefox import firefox
from tests.fairway_site.project import PAGES, fill
from tests.support.postgres import Cluster
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/guides/dashboard.md"


def without_failed_requests(tabs):
    tabs.problems = [one for one in tabs.problems if "Failed to load resource" not in one]


def test_a_page_on_postgresql_says_when_that_is_down_and_catches_up(fairway, serve, window):
    cluster = Cluster()
    try:
        store = ("--db", cluster.url("postgres"))
        fairway(*store, "init")
        dashboard = serve(*store)
        tabs = window(dashboard)
        tab = tabs.open("/tasks/")
        fairway(*store, "add", "--title", "Before")
        expect(tab.locator("tbody")).to_contain_text("Before")

        connections.close_all()
        cluster.stop()
        tab.get_by_label("Search tasks").fill("after")
        expect(tab.locator(".offline")).to_contain_text("The store cannot be read.")
        cluster.start()
        fairway(*store, "add", "--title", "Afterwards")

        expect(tab.locator("tbody")).to_contain_text("Afterwards")
        expect(tab.locator("#stream")).to_have_text("Live")
        without_failed_requests(tabs)
    finally:
        connections.close_all()
        cluster.remove()


@contextmanager
def nginx(folder, upstream):
    """With the manual's own config, on a free port."""
    if not (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=fairway -keyout fairway.key"
    subprocess.run(
        [*request.split(), "-out", "fairway.crt"], cwd=folder, check=True, capture_output=True
    )
    server = re.search("(?s)```nginx(.*?)```", MANUAL.read_text())[1]
    server = server.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl", str(folder))
    server = server.replace("http://127.0.0.1:7878", upstream)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    own = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log off; {own} {server} }}"
    )
    with subprocess.Popen(
        [program, "-e", folder / "nginx.log", "-c", folder / "nginx.conf"]
    ) as process:
        try:
            eventually((folder / "nginx.pid").exists)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()


def test_behind_nginx_with_tls_and_a_token_pages_are_live(
    shop, serve, window, tmp_path, monkeypatch
):
    monkeypatch.setenv("FAIRWAY_DASHBOARD_TOKEN", "a-token-for-this-test")
    shop.submitted(files={"src/a.py": "a\n"})
    dashboard = serve()
    with nginx(tmp_path, dashboard.url) as url:
        stranger = window(SimpleNamespace(url=url), ignore_https_errors=True)
        assert stranger.context.request.get("/tasks/T-1/diff/").status == 401
        credentials = {"username": "anyone", "password": "a-token-for-this-test"}
        tabs = window(
            SimpleNamespace(url=url), ignore_https_errors=True, http_credentials=credentials
        )
        tab = tabs.open("/tasks/T-1/diff/")
        shop("review T-1 --changes --at src/a.py:1 'Through the proxy'", role="reviewer")
        expect(tab.locator("tr.thread")).to_contain_text("Through the proxy")

        dashboard.stop()
        expect(tab.locator("#stream")).to_have_text("Offline")
        dashboard.start()
        expect(tab.locator("#stream")).to_have_text("Live")
        tab.close()
    without_failed_requests(tabs)


def test_firefox_follows_the_store_and_gathers_a_review(shop, serve, tmp_path):
    commit = shop.submitted(files={"src/a.py": "a\n"})
    url = serve().url
    with firefox(tmp_path / "profile") as browser:
        browser.call("Navigate", url=f"{url}/tasks/")
        browser.type("#filters [name=q]", "later")
        browser.find("#results .empty")
        shop("add --title Later")
        assert "Later" in browser.text("#task-T-2")

        browser.call("Navigate", url=f"{url}/tasks/T-1/diff/")
        browser.click("td.code.added")
        browser.type("tr.draft textarea", "It's short")
        browser.call("Refresh")
        browser.click("[popovertarget=review]")
        assert browser.text("#gathered code") == (
            f"fairway review T-1 --changes --commit {commit[:12]} --domain reviewer \\\n"
            "  --at src/a.py:1 'It'\\''s short'"
        )


def test_without_the_repository_every_page_works_and_none_claims_what_git_would_say(
    fairway, repo, serve, window, tmp_path, monkeypatch
):
    fill(fairway, repo)
    connections.close_all()
    shutil.copytree(repo.path / ".fairway", tmp_path / "server" / ".fairway")
    monkeypatch.chdir(tmp_path / "server")
    tabs = window(serve())
    tab = tabs.context.new_page()
    for path in PAGES:
        tabs.open(path, tab)
    for path in ("/tasks/PAY/", "/context/", "/tasks/PAY/diff/"):
        tabs.open(path, tab)
        expect(tab.locator("main")).to_contain_text("This needs a git repository")
        expect(tab.locator("main")).not_to_contain_text(re.compile("Fresh|merges cleanly"))
    without_failed_requests(tabs)


def test_a_browser_trades_the_token_in_its_url_for_a_cookie(shop, serve, window, monkeypatch):
    monkeypatch.setenv("FAIRWAY_DASHBOARD_TOKEN", "a-token-for-this-test")
    dashboard = serve()
    tab = window(dashboard).open("/tasks/?token=a-token-for-this-test")
    assert tab.url == f"{dashboard.url}/tasks/"
    shop("add --title 'Seen with the cookie'")
    expect(tab.locator("main")).to_contain_text("Seen with the cookie")
