"""What the ledger reads first: a task's own columns, and which further queries it needs."""

from datetime import datetime

from django.db.models import (
    BooleanField,
    Case,
    Expression,
    ExpressionWrapper,
    Q,
    QuerySet,
    Value,
    When,
)
from django.db.models.functions import Coalesce
from msgspec import Struct

from tasks.backlog.obstacles import (
    cancelled_ancestor,
    cancelled_dependency,
    deferred_by,
    open_child,
    open_dependency,
    reverted_dependency,
)
from tasks.backlog.selectors import ID_ORDER, has_event
from tasks.config import BLOCKED, TODO
from tasks.facts.sentences import TOLD
from tasks.models import (
    IssueLink,
    Landing,
    MergeState,
    PullRequest,
    Question,
    QueueResult,
    Revert,
    Task,
)
from tasks.store.prepared import prepared_rows
from tasks.structs import rows

# Few tasks have a fact of these kinds, so their tables are read only if one does.
_RARE = [fact.event_kind for fact in (Question, Landing, MergeState, QueueResult, Revert)]
_TRACKED = [IssueLink.event_kind, PullRequest.event_kind]


class Head(Struct):
    id: str
    title: str
    status: str
    owner: str
    seat: str
    commit: str
    review_domains: list[str]
    closed_at: datetime | None
    role: str
    caller: str
    branch: str
    no_change: bool
    due: datetime | None
    stands_still: bool  # It is blocked, or started and without a holder.
    waits_for: str | None  # only if it stands still
    cancelled: str | None  # a task that this unstarted one cannot do without
    reverted: str | None  # a task that this held one builds on
    has_rare: bool
    is_tracked: bool
    has_other_facts: bool


def heads_of(tasks: QuerySet[Task]) -> list[Head]:
    # A child cannot start under a blocked task, so it does not explain the block.
    child = Case(When(~Q(status=BLOCKED), then=open_child()))
    return rows(Head, _heads(tasks, Coalesce(open_dependency(), child, deferred_by())))


def head_of(task_id: str) -> Head:
    """Obstacles depend on the config and the time, so no prepared query can find them."""
    [head] = _without_obstacles([task_id])
    return heads_of(Task.objects.filter(id=task_id))[0] if head.stands_still else head


def _heads(tasks: QuerySet[Task], obstacle: Expression) -> QuerySet[Task]:
    still = Q(closed_at=None) & (Q(status=BLOCKED) | (Q(owner="") & ~Q(status=TODO)))
    cancelled = Coalesce(cancelled_ancestor(), cancelled_dependency(inherited=False))
    return tasks.order_by(ID_ORDER).annotate(
        stands_still=ExpressionWrapper(still, BooleanField()),
        waits_for=Case(When(still, then=obstacle)),
        cancelled=Case(When(status=TODO, then=cancelled)),
        reverted=Case(When(Q(closed_at=None) & ~Q(owner=""), then=reverted_dependency())),
        has_rare=has_event(_RARE),
        is_tracked=has_event(_TRACKED),
        has_other_facts=has_event(TOLD),
    )


_without_obstacles = prepared_rows(
    Head, lambda ids: _heads(Task.objects.filter(id__in=ids), Value(""))
)
