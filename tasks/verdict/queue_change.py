"""All that passed the queue as one change, and whether that is still what `land` would land."""

from typing import NamedTuple

from tasks import git
from tasks.core.errors import Refusal, suggest
from tasks.git.branches import main_branch
from tasks.git.diffs import Span
from tasks.models import QueueRun
from tasks.verdict.queue import Queue
from tasks.workspace.current import current_config


class QueueChange(NamedTuple):
    span: Span
    has_upstream: bool  # It has commits of main's upstream, which `land` brings along.


class Outlook(NamedTuple):
    """How what `land` would do now differs from a change that passed."""

    has_lapsed: bool  # Main or a task has changed since.
    is_on_main: bool  # Main has exactly its files.
    diverged_from: str  # main's upstream, if `land` refuses for that reason
    fetches: bool  # `land` fetches first, and may find more.


def queue_change(commit: str) -> QueueChange:
    """Return what a commit that passed the queue changes on main. Any other commit is refused."""
    run = QueueRun.objects.filter(commit=commit).order_by("id").last() if commit else None
    if not (run and git.resolve(commit)):
        message = "That commit did not pass the queue, or git no longer has it."
        raise Refusal("commit_not_found", message, suggest("queue"))
    # A main that is behind its upstream is tested as the upstream, and moves the whole way.
    local = git.branch_head(current_config().fairway.main_branch)
    is_behind = local != run.main == main_branch().commit and git.contains(run.main, local)
    return QueueChange(Span(local if is_behind else run.main, commit), has_upstream=is_behind)


def outlook_of(commit: str, queue: Queue) -> Outlook:
    main, has_lapsed = main_branch(), commit != queue.commit
    return Outlook(
        has_lapsed=has_lapsed,
        is_on_main=has_lapsed and git.tree_of(commit) == git.tree_of(main.commit),
        diverged_from=main.diverged.name if main.diverged else "",
        fetches=current_config().sync.fetch,
    )
