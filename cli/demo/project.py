"""The sample repository, and the environment that keeps it apart from the viewer's own."""

import io
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from msgspec import yaml

from cli.main import run
from cli.up.supervisor import python_running
from tasks.core.errors import PROGRAM_VARIABLE, Refusal, warn
from tasks.core.git_process import run_git
from tasks.workspace.actors import VARIABLES

_OF_ANOTHER_STORE = ("FAIRWAY_DATABASE_URL", "FAIRWAY_CONFIG", "FAIRWAY_SESSION")
_HIDDEN = (*_OF_ANOTHER_STORE, "FAIRWAY_ROLE", *VARIABLES)


def _own_variables(folder: Path) -> dict[str, str]:
    # None of the viewer's git hooks, signing keys or identity belongs in the sample's history.
    git = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return {PROGRAM_VARIABLE: str(folder / "fairway"), **git}


@contextmanager
def inside(folder: Path) -> Iterator[None]:
    """Work in the sample's folder, with no variable that could lead to another store."""
    if named := [name for name in _OF_ANOTHER_STORE if name in os.environ]:
        warn(f"The demo has a workspace of its own, so it does not use {', '.join(named)}.")
    before = dict(os.environ)
    for name in _HIDDEN:
        os.environ.pop(name, None)
    os.environ.update(_own_variables(folder))
    try:
        with chdir(folder):
            yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def create_project(folder: Path, *, pauses: bool, config: str = "") -> None:
    """Make the repository and its workspace. `config` replaces that of the night."""
    files = yaml.decode(Path(__file__).with_name("shop.yaml").read_bytes(), type=dict[str, str])
    if config:
        files[".fairway/config.toml"] = config
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    _write_programs(folder, pauses)
    run_git("init", "--initial-branch", "main", cwd=folder)
    run_git("config", "user.name", "Fairway's demo", cwd=folder)
    run_git("config", "user.email", "demo@example.com", cwd=folder)
    run_quietly("init")
    run_git("add", "--all", cwd=folder)
    run_git("commit", "--message", "Start the shop", cwd=folder)


def _write_programs(folder: Path, pauses: bool) -> None:
    """Write the sample's programs, which need neither Fairway nor Python on the PATH."""
    own = (f"{name}={value}" for name, value in _own_variables(folder).items())
    as_inside = [["unset", *_HIDDEN], ["export", *own], ["cd", str(folder)]]
    agent = python_running("cli.demo.agent", "pauses" if pauses else "fast")
    for name, commands in {
        "fairway": [*as_inside, ["exec", *python_running("fairway_site.launch")]],
        "made-up-agent": [["exec", *agent]],
        "run-tests": [["exec", sys.executable, "-B", "-E", "-S", "-m", "tests"]],
    }.items():
        script = "\n".join(map(shlex.join, commands))
        (folder / name).write_text(f'#!/bin/sh -e\n{script} "$@"\n')
        (folder / name).chmod(0o755)


def run_quietly(*args: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        if run(args):
            raise Refusal("demo_failed", f"The demo's `{args[0]}` failed.\n{errors.getvalue()}")
