"""The dashboard's process: uvicorn, until Ctrl-C."""

import logging
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn
from django.conf import settings

from fairway_site.listening import Listening


class DashboardServer(uvicorn.Server):
    """Listens from the moment it is made, so that its `url` can be printed before it serves."""

    def __init__(self, listen: str, descriptor: int | None = None) -> None:
        listening = Listening.at(listen, descriptor)
        self.listener, self.url, name = listening.listener, listening.url, listening.name
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
        logging.getLogger("django.request").setLevel(logging.ERROR)
        config = uvicorn.Config(
            "fairway_site.asgi:application",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        config.load()
        super().__init__(config)

    def serve_until_interrupted(self, *, open_browser: bool = False) -> None:
        if open_browser:
            # A text browser would not return until it had been answered.
            threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()
        with self.listener, suppress(KeyboardInterrupt):
            self.run([self.listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for responses to end, and a stream never does.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
