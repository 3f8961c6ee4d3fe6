"""`refs/fairway/queue`: what passed in the queue, for as long as all of it may be merged."""

from tasks import git
from tasks.core.git_process import without_hooks
from tasks.git.branches import main_branch
from tasks.models.landing import PASSED_REF
from tasks.verdict.queue import queue
from tasks.workspace.current import current_workspace


def withdraw_lapsed_pass() -> str:
    """Delete the ref if merging it would land something that the verdict no longer allows.

    Return its commit if that may still be merged, and otherwise "".
    """
    with git.cached():
        commit = current_workspace().git_dir and git.resolve(PASSED_REF)
        if not commit or main_branch().has(commit):
            return ""
        if queue().commit == commit:
            return commit
    with without_hooks():  # It stays if a run of the queue has just replaced it.
        git.git("update-ref", "-d", PASSED_REF, commit, ok=(0, 1))
    return ""
