"""Issues and pull requests, as they were last read from Linear and GitHub."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime
from textwrap import indent

from django.db.models import Max, QuerySet
from msgspec import Struct, convert

from tasks.core.names import sort_key
from tasks.core.structs import FactRow, rows
from tasks.models import IssueLink, IssueVersion, PullRequest, Task, TrackerState
from tasks.models.trackers import PullState, Service
from tasks.store.connection import among
from tasks.workspace.current import current_config

_IDENTIFIER = r"[a-z0-9]{1,10}-[1-9][0-9]{0,8}"
# For an issue whose identifier is the id of a task that has nothing to do with it.
SUFFIX = "-linear"


class IssueRef(Struct):
    id: str  # Linear's own
    identifier: str
    title: str
    state: str  # in the team's own words
    is_done: bool
    is_cancelled: bool  # or deleted, or archived unfinished

    @property
    def is_open(self) -> bool:
        return not (self.is_done or self.is_cancelled)


class IssueComment(Struct):
    id: str
    author: str
    created_at: datetime
    text: str

    @property
    def quoted(self) -> str:
        return quotation(f"{self.author} wrote in Linear on {self.created_at:%Y-%m-%d}", self.text)


class Issue(IssueRef):
    url: str
    team: str
    description: str
    priority: int  # as Fairway counts
    labels: list[str]
    parent: IssueRef | None
    blockers: list[IssueRef]
    children: list[IssueRef]
    comments: list[IssueComment]  # the latest, oldest first
    state_type: str = ""  # Linear's own word, such as `backlog`. An older reading has none.

    @property
    def is_unplanned(self) -> bool:
        return self.state_type in ("triage", "backlog")

    @property
    def quoted(self) -> str:
        return quotation("Its description", self.description)


class IssueLinkRow(FactRow):
    identifier: str
    url: str
    state: str
    is_cancelled: bool
    is_held_back: bool  # It has the label, and is in triage, in the backlog or started elsewhere.


class PullRequestRow(FactRow):
    number: int
    url: str
    state: PullState
    head: str
    base: str
    merge_commit: str
    running: list[str]  # the checks that have no result yet


def quotation(lead: str, text: str) -> str:
    """Return a stranger's text as it is stored, so that it is quoted wherever it is shown."""
    return f"{lead}:\n{indent(text.strip(), '> ', lambda _line: True)}" if text.strip() else ""


def configured_services() -> list[Service]:
    return [service for service in Service if getattr(current_config(), service)]


def standing_failure(service: Service) -> TrackerState | None:
    last = TrackerState.objects.filter(service=service).order_by("id").last()
    return last if last and last.failure else None


def issue_link_rows(links: QuerySet[IssueLink]) -> list[IssueLinkRow]:
    lookups = {"identifier": "version__identifier", "url": "version__content__url"}
    return rows(IssueLinkRow, links.order_by("id"), **lookups)


def latest_pull_requests(pulls: QuerySet[PullRequest]) -> QuerySet[PullRequest]:
    """Return each task's latest of these pull requests."""
    return PullRequest.objects.filter(
        id__in=pulls.values("task").annotate(last=Max("id")).values("last")
    )


def pull_request_of(task_id: str) -> PullRequest | None:
    return PullRequest.objects.filter(task=task_id).order_by("id").last()


def issue_in(reference: str) -> str:
    """Return the identifier in `ENG-123` or in an issue's address, and nothing for other text."""
    address = rf"https://linear\.app/[^/]+/issue/({_IDENTIFIER})(?:[/?#].*)?"
    found = re.fullmatch(rf"(?ai)({_IDENTIFIER})|{address}", reference.strip())
    return (found[1] or found[2]).upper() if found else ""


def issues_in_branch(branch: str, task_ids: Collection[str]) -> list[str]:
    """Return the identifiers in a branch's name, without the tasks' ids, which look the same."""
    named = re.findall(rf"(?a)(?<![A-Z0-9])(?=((?i:{_IDENTIFIER}))(?![A-Z0-9]))", branch.upper())
    return [issue for issue in named if issue not in map(str.upper, task_ids)]


def task_id_for_issue(identifier: str) -> str:
    """Return the id of the issue's feature pack, and of the task that is made from the issue."""
    holder = Task.objects.filter(key=sort_key(identifier)).only("external_ref").first()
    is_taken = holder and issue_in(holder.external_ref) != identifier
    return identifier + SUFFIX if is_taken else identifier


def latest_versions() -> QuerySet[IssueVersion]:
    latest = IssueVersion.objects.values("identifier").annotate(last=Max("id")).values("last")
    return IssueVersion.objects.filter(id__in=latest)


def known_among(identifiers: Iterable[str]) -> set[str]:
    versions = IssueVersion.objects.filter(identifier__in=among(set(identifiers)))
    return set(versions.values_list("identifier", flat=True))


def latest_issue_version(identifier: str) -> IssueVersion | None:
    versions = IssueVersion.objects.filter(identifier=identifier).order_by("id")
    return versions.last() if identifier else None


def issue_of(version: IssueVersion) -> Issue:
    return convert(version.content, Issue)
