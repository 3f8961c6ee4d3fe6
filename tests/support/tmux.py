"""A tmux server of a test's own."""

import shutil
import subprocess
import tempfile

import pytest


@pytest.fixture
def tmux(monkeypatch):
    """Commands to a tmux server on a private socket."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")

    def run(*args):
        command = ["tmux", "-f", "/dev/null", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True).stdout

    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMUX_TMPDIR", folder)
        yield run
        run("kill-server")
