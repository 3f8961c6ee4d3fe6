"""Looking over many tasks at once: the board's cards, and the values worth filtering by."""

from datetime import datetime

from django.db.models import QuerySet
from msgspec import Struct

from tasks.backlog.selectors import QUEUE_ORDER, unfinished
from tasks.models import Tag, Task
from tasks.structs import rows

FACETS = ("role", "owner", "kind", "track")


class Card(Struct):
    id: str
    title: str
    status: str
    priority: int
    role: str
    owner: str


def cards(tasks: QuerySet[Task]) -> list[Card]:
    return rows(Card, tasks.order_by(*QUEUE_ORDER))


def board_cards(tasks: QuerySet[Task], *, finished_since: datetime) -> list[Card]:
    """The unfinished ones of `tasks` in the order of the queue, then the lately finished."""
    finished = tasks.filter(closed_at__gte=finished_since).order_by("-closed_at")
    return cards(tasks & unfinished()) + rows(Card, finished)


def facets(tasks: QuerySet[Task]) -> dict[str, set[str]]:
    """The roles, owners, kinds, tracks and tags that these tasks have."""
    found = list(tasks.values_list(*FACETS).distinct())
    tags = Tag.objects.filter(task__in=tasks).values_list("name", flat=True).distinct()
    values = {name: {row[index] for row in found} - {""} for index, name in enumerate(FACETS)}
    return values | {"tag": set(tags)}
