"""The facts that have no list of their own in a task's detail. Each is told in a sentence."""

from collections.abc import Collection

from tasks.models import Event, Fact
from tasks.structs import FactRow

TOLD = {fact.event_kind: fact for fact in Fact.__subclasses__() if hasattr(fact, "sentence")}


class OtherFact(FactRow):
    kind: str  # of its event
    text: str  # It continues the name of its actor.


def other_facts(task_ids: Collection[str]) -> list[OtherFact]:
    """Oldest first. It takes a query for each kind that the tasks have."""
    events = Event.objects.filter(task__in=task_ids, kind__in=TOLD)
    found = [
        OtherFact(fact.id, fact.task_id, fact.actor, fact.created_at, kind, fact.sentence)
        for kind in set(events.values_list("kind", flat=True))
        for fact in TOLD[kind]._default_manager.filter(task__in=task_ids)
    ]
    return sorted(found, key=lambda fact: fact.id)
