"""Webhooks with the proxy variables that people have set."""

import gc
import os
import socket
import threading
from socketserver import StreamRequestHandler, TCPServer

import pytest

SEND = ["notify", "send", "--task", "T-1", "--domain", "reviewer", "--notifier", "chat"]


@pytest.fixture(autouse=True)
def _no_proxy(receiver, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def socks(receiver):
    """A SOCKS5 proxy that hands every connection to the receiver."""

    class Handler(StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            self.request.recv(3)
            self.wfile.write(self.server.greeting)
            if self.request.recv(10):
                self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
                self.server.used = True
                receiver.finish_request(self.request, self.client_address)

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        server.used, server.greeting = False, b"\x05\x00"
        server.url = f"socks5://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_socks_proxy_carries_it(team, receiver, socks, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", socks.url)
    assert team(*SEND)["state"] == "notification_delivered"
    assert (socks.used, len(receiver.requests)) == (True, 1)


@pytest.mark.parametrize("proxy", ["", "socks4://127.0.0.1:1"])
def test_no_proxy_may_list_an_ipv6_address(team, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    monkeypatch.setenv("NO_PROXY", "[::1],::1,127.0.0.1")
    assert team(*SEND)["state"] == "notification_delivered"


@pytest.mark.filterwarnings("ignore:unclosed")
def test_a_failure_names_the_proxys_variable(team, socks, monkeypatch):
    socks.greeting = b"No"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name, value, reason in [
            ("ALL_PROXY", "socks4://127.0.0.1:1", "all_proxy_invalid"),
            ("ALL_PROXY", socks.url, "all_proxy_failed"),
            ("http_proxy", f"127.0.0.1:{closed.getsockname()[1]}", "http_proxy_failed"),
        ]:
            monkeypatch.setenv(name, value)
            assert team(*SEND, status=1)["reason"] == reason
    gc.collect()  # httpcore leaves its socket open when a proxy answers nonsense.
