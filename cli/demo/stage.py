"""Where the demo is acted out: a real repository, real commands, and a clock that can run ahead."""

import heapq
import io
import json
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from cli.main import run
from tasks.core import times
from tasks.core.child import ask
from tasks.core.errors import Refusal
from tasks.core.files import write_file

# A storyline acts, then yields how long it pauses before it acts again.
Storyline = Iterator[timedelta]

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


class Agent:
    """A role at work in one checkout."""

    def __init__(self, role: str, folder: Path) -> None:
        self.role = role
        self.folder = folder

    def __call__(self, command: str, *more: str, may_fail: bool = False) -> Any:
        """Run a fairway command and return its JSON. `more` are words that need no quoting."""
        args = ["-C", str(self.folder), "--as", self.role, "--json", *shlex.split(command), *more]
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
            status = run(args)
        result = json.loads(output.getvalue())
        if status and not may_fail:
            raise Refusal("demo_failed", f"The demo's `{command}` failed: {result}")
        return result

    def commit(self, message: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            write_file(self.folder / name, text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)

    def branch_off(self, role: str, branch: str) -> "Agent":
        """Return another agent, in a new worktree."""
        folder = self.folder / ".worktrees" / branch.replace("/", "-")
        self.git("worktree", "add", "-b", branch, str(folder))
        return Agent(role, folder)

    def git(self, *args: str) -> None:
        # None of the user's hooks, signing keys or identity belongs in the sample's history.
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        identity = {"NAME": self.role, "EMAIL": f"{self.role}@example.com"}
        for key, value in {**identity, "DATE": times.now().isoformat(timespec="seconds")}.items():
            environment |= {f"GIT_AUTHOR_{key}": value, f"GIT_COMMITTER_{key}": value}
        done = ask(["git", "-C", self.folder, *args], environment)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise Refusal("demo_failed", f"The demo's `git {args[0]}` failed: {cause}")


def act_out(storylines: Iterable[tuple[datetime, Storyline]]) -> None:
    """Interleave storylines from their start times, as if their pauses really passed."""
    queue = [(start, number, line) for number, (start, line) in enumerate(storylines)]
    heapq.heapify(queue)
    while queue:
        moment, number, line = heapq.heappop(queue)
        with times.pretend(moment):
            pause = next(line, None)
        if pause is not None:
            heapq.heappush(queue, (moment + pause, number, line))
