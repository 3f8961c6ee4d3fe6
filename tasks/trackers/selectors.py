"""A task's issue and pull request, and whether a tracker can be read."""

from django.db.models import Max, QuerySet

from tasks.models import IssueLink, PullRequest, TrackerState
from tasks.models.trackers import Service
from tasks.structs import rows
from tasks.trackers.structs import IssueLinkRow
from tasks.workspace import current_config


def configured_services() -> list[Service]:
    return [service for service in Service if getattr(current_config(), service)]


def standing_failure(service: Service) -> TrackerState | None:
    last = TrackerState.objects.filter(service=service).order_by("id").last()
    return last if last and last.failure else None


def issue_link_rows(links: QuerySet[IssueLink]) -> list[IssueLinkRow]:
    lookups = {"identifier": "version__identifier", "url": "version__content__url"}
    return rows(IssueLinkRow, links.order_by("id"), **lookups)


def latest_pull_requests(among: QuerySet[PullRequest]) -> QuerySet[PullRequest]:
    """Each task's."""
    return PullRequest.objects.filter(
        id__in=among.values("task").annotate(last=Max("id")).values("last")
    )


def pull_request_of(task_id: str) -> PullRequest | None:
    return PullRequest.objects.filter(task=task_id).order_by("id").last()
