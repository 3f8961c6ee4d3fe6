"""The warning that a task's pull request is not of the commit that is judged."""

import shlex
from collections.abc import Iterator

from tasks.gates import Check, Outcome
from tasks.git import same_commit
from tasks.models import Task
from tasks.models.trackers import PullState
from tasks.trackers.selectors import pull_request_of
from tasks.verdict.case import Case
from tasks.workspace import current_config

NAME = "pull_request"


def pull_request(task: Task, case: Case) -> Iterator[Check]:
    is_awaited = current_config().github and case.commit and not case.sight.landing
    if not (is_awaited and (pull := pull_request_of(task.id))) or pull.state != PullState.OPEN:
        return
    if not same_commit(pull.head, case.commit):
        detail = (
            f"#{pull.number} was last seen at {pull.head[:12]}, and not at {case.commit[:12]}. "
            "Push the branch, or pull what was added to it on GitHub"
        )
        yield Check(NAME, True, detail, push_command(task), Outcome.WARN)


def push_command(task: Task) -> str:
    return task.branch and shlex.join(["git", "push", "origin", task.branch])
