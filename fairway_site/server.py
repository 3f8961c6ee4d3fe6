"""The dashboard's process: uvicorn, until Ctrl-C."""

import logging
import socket
import threading
import webbrowser
from contextlib import ExitStack, suppress
from typing import Any

import uvicorn
from django.conf import settings
from uvicorn.protocols.http.h11_impl import H11Protocol

from fairway_site.listening import Listening
from tasks.core.files import scratch_folder


class _Connection(H11Protocol):
    """Gives the requests of one connection a place to share what is known of their caller."""

    def __init__(self, *, app_state: dict[str, Any], **options: Any) -> None:
        super().__init__(app_state={**app_state, "connection": {}}, **options)


class DashboardServer(uvicorn.Server):
    """Serves on a socket that listens already, so its `url` can be printed beforehand."""

    def __init__(self, listening: Listening) -> None:
        self.listener, self.url, name = listening.listener, listening.url, listening.name
        self._url_is_secret = bool(listening.made_token)
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
        logging.getLogger("django.request").setLevel(logging.ERROR)
        config = uvicorn.Config(
            "fairway_site.asgi:application",
            lifespan="off",
            http=_Connection,
            ws="none",
            proxy_headers=False,  # With them, a caller could name another's socket as its own.
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        config.load()
        super().__init__(config)

    def serve_until_interrupted(self, *, open_browser: bool = False) -> None:
        with self.listener, suppress(KeyboardInterrupt), ExitStack() as stack:
            if open_browser:
                self._open_browser(stack)
            self.run([self.listener])

    def _open_browser(self, stack: ExitStack) -> None:
        url = self.url
        if self._url_is_secret:  # Other users can read a browser's command line.
            page = stack.enter_context(scratch_folder()) / "dashboard.html"
            page.write_text(f'<meta http-equiv="refresh" content="0; url={url}">')
            url = page.as_uri()
        # A text browser would not return until it had been answered.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for responses to end, and a stream never does.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
