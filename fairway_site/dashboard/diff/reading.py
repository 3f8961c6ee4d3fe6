"""What an address asks to read: which task, which commit, since which round, and how."""

from typing import NamedTuple
from urllib.parse import urlencode

from django.core.cache import cache
from django.http import HttpRequest

from fairway_site.dashboard.diff.listing import is_split
from fairway_site.dashboard.diff.threads import Thread, threads_on
from fairway_site.dashboard.views.task import named_task
from tasks.core.errors import Refusal
from tasks.core.git_process import GitError
from tasks.models import Task
from tasks.records.backlog import is_finished
from tasks.records.facts import ReviewRow, reviews_of
from tasks.records.reviews import signature
from tasks.work.commits import Work, find_work
from tasks.work.rounds import Change, Round, change_of, round_with, rounds_of
from tasks.workspace.current import current_config, current_workspace


class Reading(NamedTuple):
    task: Task
    rounds: list[Round]
    reviews: list[ReviewRow]
    change: Change
    since: Round | None
    split: bool

    @property
    def round(self) -> Round | None:
        return round_with(self.change.commit, self.rounds)

    @property
    def query(self) -> str:
        """It pins every later request to this commit."""
        since = {"since": self.since.number} if self.since else {}
        view = "split" if self.split else "unified"
        return urlencode({"commit": self.change.commit, **since, "view": view})

    @property
    def can_be_reviewed(self) -> bool:
        return bool(self.rounds or self.task.review_domains) and not is_finished(self.task)

    def threads(self) -> list[Thread]:
        return threads_on(self.task.id, self.change.whole.new, self.reviews, self.rounds)


def reading_of(request: HttpRequest, task_id: str, *, anew: bool = True) -> Reading:
    """Finding a task's work takes a dozen git processes, so a page's files reuse its answer."""
    refuse_if_turned_off()
    task, commit = named_task(task_id), request.GET.get("commit", "")
    rounds, asked = rounds_of(task), request.GET.get("since", "")
    since = next((round_ for round_ in rounds if str(round_.number) == asked), None)
    if asked and not since:
        raise Refusal("round_not_found", f"{task.id} has no round {asked[:20]}.")
    if anew or not (change := cache.get(_key(task, commit))):
        change = change_of(task, work_of(task), rounds, commit)
        cache.set(_key(task, change.commit), change, timeout=3600)
    reviews = reviews_of([task.id])
    return Reading(task, rounds, reviews, change, since, is_split(request))


def refuse_if_turned_off() -> None:
    if not current_config().dashboard.show_diffs:
        message = "Diffs are turned off, by show_diffs under [dashboard] in the config."
        raise Refusal("diff_not_found", message)


def work_of(task: Task) -> Work | None:
    """What was submitted can still be read when its branch is gone."""
    try:
        return find_work(task)
    except GitError:
        if not task.commit:
            raise
        return None


def _key(task: Task, commit: str) -> str:
    return signature(current_workspace().root, task.id, commit)
