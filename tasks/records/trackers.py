"""Which issue in Linear a task, a lane or a branch names, and what was last read of it."""

import re
from collections.abc import Collection, Iterable

from django.db.models import Max, QuerySet
from msgspec import convert

from tasks.models import IssueVersion, Task
from tasks.names import sort_key
from tasks.store.connection import among
from tasks.trackers.structs import Issue

_IDENTIFIER = r"[a-z0-9]{1,10}-[1-9][0-9]{0,8}"
# For an issue whose identifier is the id of a task that has nothing to do with it.
SUFFIX = "-linear"


def issue_in(reference: str) -> str:
    """`ENG-123` for that, or for the issue's address. Empty for anything else."""
    address = rf"https://linear\.app/[^/]+/issue/({_IDENTIFIER})(?:[/?#].*)?"
    found = re.fullmatch(rf"(?ai)({_IDENTIFIER})|{address}", reference.strip())
    return (found[1] or found[2]).upper() if found else ""


def issues_in_branch(branch: str, task_ids: Collection[str]) -> list[str]:
    """`next` names a branch after its task, whose id looks like an identifier and is none."""
    named = re.findall(rf"(?a)(?<![A-Z0-9])(?=((?i:{_IDENTIFIER}))(?![A-Z0-9]))", branch.upper())
    return [one for one in named if one not in map(str.upper, task_ids)]


def name_for(identifier: str) -> str:
    """The id of the issue's feature pack, and of the task that is made from it."""
    holder = Task.objects.filter(key=sort_key(identifier)).only("external_ref").first()
    is_taken = holder and issue_in(holder.external_ref) != identifier
    return identifier + SUFFIX if is_taken else identifier


def latest_versions() -> QuerySet[IssueVersion]:
    latest = IssueVersion.objects.values("identifier").annotate(last=Max("id")).values("last")
    return IssueVersion.objects.filter(id__in=latest)


def known_among(identifiers: Iterable[str]) -> set[str]:
    versions = IssueVersion.objects.filter(identifier__in=among(set(identifiers)))
    return set(versions.values_list("identifier", flat=True))


def latest_version(identifier: str) -> IssueVersion | None:
    versions = IssueVersion.objects.filter(identifier=identifier).order_by("id")
    return versions.last() if identifier else None


def issue_of(version: IssueVersion) -> Issue:
    return convert(version.content, Issue)
