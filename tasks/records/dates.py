"""Dating what a machine with a fast clock wrote."""

from datetime import UTC, datetime, timedelta
from functools import cached_property

from django.db.models import Min

from tasks.core.structs import AnyFact
from tasks.models import Event
from tasks.records.facts import CheckpointRow

# Machines that share a store may differ by this much.
CLOCK_SKEW = timedelta(hours=1)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Dates:
    """Dates a write from the future like the last write before it that is not from the future.

    That is the earliest that it can have been, so a wait turns stale too soon and never too late.
    Nothing is asked of the store unless such a date is met.
    """

    def __init__(self, now: datetime) -> None:
        self._latest = now + CLOCK_SKEW

    def written(self, moment: datetime) -> datetime:
        return moment if moment <= self._latest else self._corrected.get(moment, LONG_AGO)

    def correct(self, fact: AnyFact) -> AnyFact:
        """Return the fact with its date corrected, and any deadline that the same clock gave."""
        if fact.created_at > self._latest:
            ahead = fact.created_at - self.written(fact.created_at)
            if isinstance(fact, CheckpointRow) and (due := fact.target_close_by):
                fact.target_close_by = due - ahead if due > fact.created_at else due
            fact.created_at -= ahead
        return fact

    @cached_property
    def _corrected(self) -> dict[datetime, datetime]:
        from django.db.migrations.recorder import MigrationRecorder

        events = Event.objects.order_by("id").values_list("created_at", flat=True)
        first = events.filter(created_at__gt=self._latest).aggregate(id=Min("id"))["id"] or 0
        made = MigrationRecorder.Migration.objects.filter(applied__lte=self._latest).first()
        last = events.filter(id__lt=first).last() or (made.applied if made else LONG_AGO)
        corrected = {}
        for moment in events.filter(id__gte=first):
            if moment > self._latest:
                corrected[moment] = last
            else:
                last = moment
        return corrected
