"""Which issues matter here, and which of those have changed since they were last read."""

from collections.abc import Iterator

from django.db.models import Max

from notifications.trackers.api import Api, Node
from notifications.trackers.linear import queries
from notifications.trackers.linear.recording import needed_by, record_issues
from tasks import git
from tasks.core.errors import warn
from tasks.core.text import a_few
from tasks.models import IssueLink, IssueVersion, Task
from tasks.records.backlog import ID_ORDER, unfinished
from tasks.records.landings import Synced
from tasks.records.lanes import active_lanes
from tasks.records.reviews import signature
from tasks.records.trackers import Issue, issue_in, issues_in_branch, latest_versions
from tasks.workspace.config import Linear


def follow_issues(api: Api, settings: Linear, digests: dict[str, str]) -> Iterator[Synced]:
    """Read the issues that have changed, record them, and yield what that did.

    Nothing is recorded until all is read, so no task is ever ready for lack of its blocker.
    """
    names = dict(latest_versions().values_list("linear_id", "identifier"))
    linked, guessed = _named_here()
    known = {key for key, identifier in names.items() if identifier in linked | guessed}
    unknown = (linked | guessed) - {*names.values()}
    short = {node["id"]: node for node in queries.short_answers(api, settings, known, unknown)}
    found = {names.get(key, node["identifier"]) for key, node in short.items()}
    if missing := sorted(linked - found):
        warn(f"Linear shows this token no issue {a_few(missing)}.")

    before = _digests(short, settings)
    changed = {key for key in short if before[key] != digests.get(key)}
    if changed == short.keys():  # at first, after a change of the config, or if nothing matches
        queries.check_names(api, settings)
    issues = _with_what_they_need(api, settings, changed, names)
    news = record_issues(issues, settings) if issues else []
    digests.clear()
    digests |= _digests(short, settings) if issues else before
    yield from news


def _named_here() -> tuple[set[str], set[str]]:
    """Return the issues that unfinished work is linked to, and those that its branches may name."""
    lanes = active_lanes()
    references = unfinished().exclude(external_ref="").values_list("external_ref", flat=True)
    linked = {*map(issue_in, references), *(lane.issue for lane in lanes)} - {""}
    branches = {git.current_branch(): list[str]()}  # `session start` is about to give it a lane.
    branches |= {lane.branch: [task.id for task in lane.tasks] for lane in lanes}
    return linked, {name for pair in branches.items() for name in issues_in_branch(*pair)}


def _digests(short: dict[str, Node], settings: Linear) -> dict[str, str]:
    """Return a digest of each issue's short answer, and of what the store has about the issue.

    So a digest changes too if the store was put back to a backup, or another task names the issue.
    """
    stored = IssueVersion.objects.values_list("linear_id", "identifier").annotate(Max("id"))
    links = dict(IssueLink.objects.values_list("task").annotate(Max("id")))
    here: dict[str, list[object]] = {}
    tasks = Task.objects.filter(closed_at=None).exclude(external_ref="").order_by(ID_ORDER)
    for task_id, reference in tasks.values_list("id", "external_ref"):
        here.setdefault(issue_in(reference), []).append((task_id, links.get(task_id)))
    ours = {key: (last, here.get(identifier)) for key, identifier, last in stored}
    return {key: signature(node, ours.get(key), settings) for key, node in short.items()}


def _with_what_they_need(
    api: Api, settings: Linear, ids: set[str], names: dict[str, str]
) -> list[Issue]:
    """Read these issues and, for those that are tasks, their open parents and blockers in turn."""
    issues: dict[str, Issue] = {}
    asked = set[str]()
    while ids:
        asked |= ids
        for node in queries.whole_issues(api, ids):
            issues[node["id"]] = queries.issue_from(node, names)
        needed = {ref.id for ref in needed_by(list(issues.values()), settings)}
        ids = needed - asked
    return list(issues.values())
