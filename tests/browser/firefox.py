"""The system's Firefox, driven through Marionette, which is its own protocol for WebDriver."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.waiting import eventually

_PREFERENCES = {"marionette.port": 0, "network.proxy.type": 0, "network.dns.disabled": True}


class Firefox:
    def __init__(self, stream):
        self.stream = stream
        self._receive()
        self.call("NewSession", timeouts={"implicit": 20_000})

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def call(self, name, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{name}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def find(self, selector):
        """It waits for the element."""
        [element] = self.call("FindElement", using="css selector", value=selector).values()
        return element

    def click(self, selector):
        self.call("ElementClick", id=self.find(selector))

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self.find(selector), text=text)

    def text(self, selector):
        return self.call("GetElementText", id=self.find(selector))


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"HOME": profile}, **quiet) as process:
        try:
            said = profile / "MarionetteActivePort"
            port = int(eventually(lambda: said.exists() and said.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), 60) as to,
                to.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
