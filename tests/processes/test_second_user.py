"""What a second Unix user can read, and what a group that shares a repository can do."""

import json
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.cli import FAIRWAY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as a second user."),
]

ROOT, OWNER, STRANGER, TEAM = 0, 54321, 54322, 54320
WORD = "marzipan"
CONFIG = """
[fairway]
db_path = "{top}/stores/state.db"
[packs]
dir = "{top}/packs"
[worktrees]
root = "{top}/trees"
copy = [".env"]
setup = "cat .env"
[[checks]]
name = "tests"
run = "cat app.txt && sh {top}/pause.sh"
"""


class User:
    def __init__(self, uid, top, *, groups=(), umask=0o022):
        self.top = top
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(top),
            "TMPDIR": str(top / "tmp"),
            "PYTHONPATH": sysconfig.get_path("purelib"),
            "FAIRWAY_WARM": "0",
        }
        self.options = {"user": uid, "group": uid, "extra_groups": groups, "umask": umask}
        self.options |= {"env": environment, "cwd": top, "text": True, "stdout": subprocess.PIPE}

    def run(self, *command):
        return subprocess.run(command, stderr=subprocess.PIPE, **self.options)

    def fairway(self):
        """The tests' own Python may be in root's home."""
        for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
            with suppress(OSError):
                if not self.run(python, *FAIRWAY[1:], "--version").returncode:
                    return [python, *FAIRWAY[1:]]
        pytest.skip("A second user cannot run this installation.")

    def script(self, lines):
        start = f'fairway() {{ {shlex.join(self.fairway())} "$@"; }}\n'
        done = self.run("sh", "-ec", start + lines)
        assert done.returncode == 0, done.stdout + done.stderr

    def files_with_the_word(self):
        return self.run("grep", "-rlsa", "--exclude=pause.sh", WORD, self.top).stdout.split()

    def statuses(self, url):
        routes = ("", "tasks/T-1/diff/", "events", "static/live.js")
        curl = ["curl", "-gsI", "-o", "/dev/null", "-w", "%{http_code}"]
        return {self.run(*curl, url + route).stdout for route in routes}

    @contextmanager
    def serving(self, command, listen):
        words = [*self.fairway(), "-C", "shop", "--json", command, "--listen", listen]
        with subprocess.Popen(words, **self.options) as process:
            try:
                yield json.loads(process.stdout.readline())["url"]
            finally:
                process.send_signal(signal.SIGINT)


@pytest.fixture
def top():
    """A folder that everybody can use, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (top := Path(name)).chmod(0o1777)
        (top / "tmp").mkdir()
        (top / "tmp").chmod(0o1777)
        files = {
            ".gitconfig": "[user]\nname = a\nemail = a@example.com\n[safe]\ndirectory = *\n",
            "config.toml": CONFIG.format(top=top),
            "pause.sh": "",
        }
        for name, text in files.items():
            (top / name).write_text(text)
            (top / name).chmod(0o644)
        yield top


START = f"""
mkdir .fairway && cp ../config.toml .fairway/ && fairway init
echo {WORD} > app.txt && echo KEY={WORD} > .env && echo .env > .gitignore
git add . && git commit -qm Start
fairway add --title "Sell {WORD}"
fairway next --as builder
(cd ../trees/t-1 && echo more {WORD} >> app.txt && git commit -qam More && fairway submit)
"""


@pytest.mark.parametrize(
    ("uid", "command", "listen"), [(ROOT, "up", "127.0.0.1:0"), (OWNER, "dashboard", "[::1]:0")]
)
def test_nothing_of_a_private_repository_reaches_a_second_user(top, uid, command, listen):
    owner, stranger = User(uid, top), User(STRANGER, top)
    # The stranger looks while each check runs too, and so while the scratch worktree is there.
    if uid == ROOT:
        (top / "pause.sh").write_text(
            f"! setpriv --reuid {STRANGER} --regid {STRANGER} --clear-groups "
            f"grep -rlsa --exclude=pause.sh {WORD} {top} | grep ."
        )
    owner.script(
        f"mkdir -m 700 shop && cd shop && git init -qb main\n{START}"
        """
        fairway check T-1 --scratch --again
        fairway pack refresh
        fairway pack show feature T-1 --output ../feature.md
        fairway -C ../trees/t-1 run T-1 --artifact ../../run.log -- cat app.txt
        fairway review T-1 --approve --as reviewer
        fairway queue test
        git merge -q --ff-only refs/fairway/queue && fairway sync
        fairway recipe extract --task T-1 --name sell --output ../sell.json
        fairway db backup ../copy.db
        fairway db recover ../copy.db
        fairway db export ../all.jsonl
        fairway db restore ../all.jsonl --db ../restored.db
        """
    )
    with owner.serving(command, listen) as url:
        assert "token" not in url
        assert owner.statuses(url) == User(ROOT, top).statuses(url) == {"200"}
        assert stranger.statuses(url) == {"401"}
        assert stranger.files_with_the_word() == []

    found = {Path(name).relative_to(top).parts[0] for name in owner.files_with_the_word()}
    folders = {"shop", "trees", "stores", "packs"}
    assert found == folders | {
        *("feature.md", "run.log", "sell.json", "copy.db", "all.jsonl", "restored.db")
    }
    # The search does find what is left open.
    (top / "feature.md").chmod(0o644)
    assert stranger.files_with_the_word() == [str(top / "feature.md")]


def test_a_group_goes_on_sharing_its_repository(top):
    first, second = (User(uid, top, groups=[TEAM], umask=0o002) for uid in (OWNER, OWNER + 10))
    first.script(
        f"mkdir shop && chgrp {TEAM} shop && chmod 2770 shop && cd shop\n"
        f"git init -qb main --shared=group\n{START}fairway pack refresh"
    )
    second.script(
        f"""
        cd shop && grep {WORD} ../trees/t-1/app.txt
        fairway add --title Second && fairway next --as builder --session second
        cd ../trees/t-2 && echo new > new.txt && git add . && git commit -qm New
        fairway submit --session second
        fairway review T-1 --approve --as reviewer
        fairway pack refresh 2>&1 | (! grep warning)
        """
    )
    assert User(STRANGER, top).files_with_the_word() == []
