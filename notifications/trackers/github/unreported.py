"""Which required checks GitHub is not going to report for a pull request's commit."""

from collections.abc import Collection
from datetime import timedelta

from tasks import times
from tasks.config import github_check
from tasks.models import Evidence, PullRequest
from tasks.models.trackers import Service
from tasks.workspace import current_config

# GitHub lists a job a moment after the push, or after the jobs that it needs have ended.
_QUIET = timedelta(minutes=5)
# A job on GitHub's own runners ends within this time, but a commit status can stay pending.
_LONGEST_JOB = timedelta(hours=6)


def unreported_checks(task_id: str, number: int, head: str, running: Collection[str]) -> list[str]:
    """Return their names on GitHub, once no other check has ended for long enough."""
    awaited = {check.github for check in current_config().checks if check.github} - {*running}
    if not awaited:
        return []
    runs = Evidence.objects.filter(task=task_id, source=Service.GITHUB, commit=head)
    ended_at = dict(runs.order_by("id").values_list("command_text", "created_at"))
    absent = sorted(name for name in awaited if github_check(name) not in ended_at)
    readings = PullRequest.objects.filter(task=task_id, number=number, head=head)
    if not (absent and (first := readings.order_by("id").first())):
        return []
    quiet_for = times.now() - max([first.created_at, *ended_at.values()])
    return absent if quiet_for >= (_LONGEST_JOB if running else _QUIET) else []
