"""`check_wrapper` is around agents' code, whichever command runs that."""

import shutil
import subprocess

import pytest

from tests.support.cli import FAIRWAY
from tests.support.proof import shop as shop

pytestmark = pytest.mark.slow

REPORT = 'echo "$1 ${WRAPPED:-bare} ${GH_TOKEN:-}" >> "$SEEN"\n'


@pytest.fixture
def seen(shop, configure, tmp_path, monkeypatch):
    """Return what has run since the last call, and how."""
    monkeypatch.setenv("SEEN", str(file := tmp_path / "seen"))
    shop.main.commit({"report.sh": REPORT, "test.sh": "sh report.sh check\n"})
    configure('[worktrees]\nsetup = "sh report.sh set-up"\nteardown = "sh report.sh tear-down"')

    def read():
        lines = {line.strip() for line in file.read_text().splitlines()}
        file.unlink()
        return lines

    return read


def test_every_command_wraps_what_it_runs(shop, configure, seen, monkeypatch):
    configure('[crew]\ncheck_wrapper = "env WRAPPED=wrapped"')
    monkeypatch.setenv("GH_TOKEN", "private")
    shop("add --title Work")
    shop("worktree add spare --role builder")
    assert seen() == {"set-up wrapped"}
    shop.tree = shop.main.worktree("work")
    shop.builder("claim T-1")
    shop.submit()
    assert seen() == {"check wrapped"}
    shop.approve()
    for line in ("check T-1 --again --scratch", "queue test", "land"):
        shop.main.commit({line.split()[0]: "Main has moved.\n"})
        shop(line)
        assert seen() == {"set-up wrapped", "check wrapped", "tear-down wrapped"}


def test_agents_code_gets_no_token_of_fairways_with_no_wrapper_either(shop, seen, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "private")
    shop.approved()
    assert seen() == {"check bare"}
    shop("land")
    assert seen() == {"set-up bare", "check bare", "tear-down bare"}


def test_a_wrapper_that_runs_nothing_lands_nothing(shop, configure):
    shop.approved()
    configure('[crew]\ncheck_wrapper = "true"')
    assert "crew.check_wrapper" in shop("land", status=1)["message"]
    assert shop.task()["status"] == "review"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_check_in_a_clients_sandbox_gets_no_second_one(shop, configure, seen, monkeypatch):
    configure('[crew]\ncheck_wrapper = "env WRAPPED=wrapped"')
    shop.start().commit({"src/new.py": "new\n"})
    monkeypatch.setenv("CODEX_THREAD_ID", "one")
    config = shop.main.path / ".git/config"
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", config, config]
    for around, how in ((sandbox, "check bare"), ([], "check wrapped")):
        subprocess.run([*around, *FAIRWAY, "check", "T-1", "--again"], check=True)
        assert seen() == {how}
