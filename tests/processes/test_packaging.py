"""The wheel has all that it needs, with the source tree nowhere in sight."""

import json
import re
import signal
import subprocess
import sys
import sysconfig
import venv
from urllib.request import urlopen

import pytest

from tests.support.cli import ROOT
from tests.support.git import Repo


def files_in(folder):
    return {file.relative_to(folder) for file in folder.rglob("[!.]*.*") if file.suffix != ".pyc"}


@pytest.mark.slow
def test_the_wheel_works_in_a_repository_with_modules_named_like_ours(tmp_path):
    def run(*command, cwd=ROOT):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path)
    home = tmp_path / "tool"
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin" / "python"]
    run(*pip, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # Borrow the dependencies, so that the test needs no network. Their folder's own .pth files,
    # among them the one that points at the source tree, are not read.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    fairway = home / "bin" / "fairway"
    # Templates, static files and the demo's script are read only when they are needed.
    for folder in ("cli", "fairway_site", "notifications", "recipes", "tasks", "templates"):
        assert files_in(packages / folder) == files_in(ROOT / folder)

    repo = Repo.create(tmp_path / "theirs")
    repo.commit({"tasks.py": "raise SystemExit(9)", "cli/__init__.py": "raise SystemExit(9)"})
    worktree = repo.worktree("feature").path
    run(fairway, "init", cwd=repo.path)
    for args in (["add", "--title", "From a wheel"], ["claim", "T-1"], ["route", "review", "T-1"]):
        run(fairway, *args, cwd=worktree)
    assert "## Must Not Touch" in run(fairway, "packet", "context", "T-1", cwd=worktree)

    serve = [fairway, "dashboard", "--listen", "127.0.0.1:0", "--json"]
    with subprocess.Popen(serve, cwd=worktree, stdout=subprocess.PIPE) as dashboard:
        try:
            url = json.loads(dashboard.stdout.readline())["url"]
            with urlopen(url) as page:
                html = page.read().decode()
            assert "From a wheel" in html
            for path in re.findall(r'(?:href|src)="/(static/[^"]+)', html) or ["missing"]:
                urlopen(url + path).close()
        finally:
            dashboard.send_signal(signal.SIGINT)
