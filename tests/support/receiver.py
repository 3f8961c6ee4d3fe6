"""A local HTTP server that receives webhooks, well or badly."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RESPONSE_BODY = "the-receivers-own-words"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((dict(self.headers), body))
        server.paths.append(self.path)
        server.on_request()
        if server.answer == "hang":
            server.closing.wait()
        elif server.answer == "drip":
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not server.closing.wait(0.05):
                    self.wfile.write(b"x")
        elif server.answer == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        else:
            self.send_response(server.answer)
            self.send_header("Location", server.url)
            for name, value in server.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(RESPONSE_BODY.encode())

    def log_message(self, *_args):
        pass


@contextmanager
def receiving():
    """Set `answer` to a status, or to hang, drip or reset."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/hook/private-path"
        server.requests, server.answer, server.closing = [], 200, threading.Event()
        server.on_request, server.paths, server.headers = lambda: None, [], {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
