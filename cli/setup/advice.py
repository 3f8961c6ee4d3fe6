"""What `init` and `setup` both say about the config."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from cli.global_options import changed_folder
from cli.setup.checks import likely_check
from cli.setup.planning import checkout_of, ignored_among
from tasks.config import ChecksPolicy, RequiredCheck, ReviewPolicy
from tasks.initialise import check_table
from tasks.workspace import CONFIG, HOME, Workspace


def about_the_config(workspace: Workspace, *, is_new: bool) -> Iterator[str]:
    """Say what a new config asks for, or which check an older one lacks."""
    config, path = workspace.config, workspace.config_path
    check = next(iter(config.checks), None) or likely_check(checkout_of(workspace))
    if is_new and check:
        yield f"The required check is `{check.run}`. If that is wrong, edit and commit {path}."
        if not check.junit:
            yield "It names no `junit` report, so dropped tests are not looked for."
    elif not config.checks and config.gates.checks == ChecksPolicy.REQUIRED:
        verb = "commit" if workspace.git_dir else "have"
        yield f"No change can be done until you {verb} a check in {path}:"
        yield indent(check_table(check or RequiredCheck("tests", "make test")), "  ")
    if is_new and config.worktrees.setup:
        yield f"Each new worktree is set up with `{config.worktrees.setup}`."
    if is_new and config.gates.review == ReviewPolicy.SELF:
        yield 'Whoever worked on a task may approve it (review = "self").'
    if is_new and not workspace.git_dir:
        yield "This is no git repository, so the gates of git are off (git = false)."


def commit_step(workspace: Workspace, names: list[str], *, with_config: bool) -> str:
    """Return the advice to commit these files of the checkout, if git can take any."""
    root, own = checkout_of(workspace), f"{HOME}/{CONFIG}"
    if with_config and workspace.config_path == root / own and not ignored_among(workspace, [own]):
        names = [*names, HOME]
    if not (names and workspace.git_dir):
        return ""
    place = [] if root == Path.cwd() and not changed_folder() else ["-C", str(root)]
    add = shlex.join(["git", *place, "add", *names])
    commit = shlex.join(["git", *place, "commit", "-m", "Set up Fairway", *names])
    return f"Commit these files, so that every worktree has them:\n  {add} &&\n  {commit}"
