"""The manual's `check_wrapper`, around the checks and set-ups of a crew of scripted agents."""

import json
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import ROOT, checked, finish, spawn
from tests.support.proof import shop

pytestmark = pytest.mark.slow

__all__ = ["shop"]

CONFINED = """\
set -e
git status --short; git log -1; echo $1 > "$TMPDIR/own"; echo $1 >> made.tmp
for file in {closed} .git; do if echo More >> $file; then exit 1; fi; done
if {python} -c 'import socket; socket.create_connection({address})'; then exit 1; fi
echo "The $1 is confined"
"""


@pytest.fixture
def tmp_path():
    """The wrapper hides /tmp."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_the_manuals_wrapper_keeps_checks_and_set_ups_in_their_checkout(shop, configure, tmp_path):
    manual = Path(ROOT, "docs/reasons/trust.md").read_text()
    [setting] = re.findall(r'(?s)```toml\n(\[crew\]\ncheck_wrapper = """bwrap.*?)```', manual)
    agents = {
        "builder": "echo a > $FAIRWAY_TASK; git add .; git commit -m A; fairway submit --summary A",
        "reviewer": "fairway review $FAIRWAY_TASK --approve",
    }
    for role, run in agents.items():
        setting += f'[[crew.agents]]\nrole = "{role}"\nrun = {json.dumps(run)}\n'
    closed = [tmp_path / "new", shop.main.path / "new", shop.main.path / ".git/hooks/new"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = CONFINED.format(
            closed=" ".join(map(str, closed)),
            python=Path(sys.executable).resolve(),
            address=server.getsockname(),
        )
        shop.main.commit({"test.sh": "sh c.sh check\n", "c.sh": script, ".gitignore": "*.tmp\n"})
        configure(f'[worktrees]\nsetup = "sh c.sh set-up"\n{setting}')
        shop("add --title First")
        shop("add --title Second")  # The two together are a tree that only the queue checks.

        outcome = finish(spawn("crew", "--json", "--listen", "127.0.0.1:0", "--until", "3m"))

    assert checked(outcome.out).get("ended") == "finished", outcome.out + outcome.err
    logs = "".join(log.read_text() for log in shop.main.path.glob(".git/fairway/logs/*.log"))
    assert {*re.findall(r"The (\S+) is confined", logs)} == {"check", "set-up"}
    assert [file for file in closed if file.exists()] == []
