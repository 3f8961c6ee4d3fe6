"""A plain handoff, or a notification about nothing else, has no proof of delivery."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.contact import Contact, target_of
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, telling
from notifications.waits.kinds.delivering import awaiting_contact
from notifications.waits.remedies import delivery_remedy, once_told, with_inbox
from notifications.waits.structs import MessageKind, NotificationRow
from tasks.models.facts import Purpose


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    loose = [
        row
        for row in task.notifications
        if row.purpose == Purpose.PLAIN and not row.handoff_id and not row.signature
    ]
    handoffs = list(_handoffs(task, clock, loose))
    yield from handoffs
    if loose:
        explained = {clock.config.canonical(row.owner) for row in handoffs if not row.has_proof}
        yield from _attempts(task, clock, loose, explained)


def _handoffs(task: TaskFacts, clock: Clock, loose: list[NotificationRow]) -> Iterator[Concern]:
    config = clock.config
    for handoff in task.handoffs:
        if handoff.purpose != Purpose.PLAIN:
            continue
        linked = [row for row in task.notifications if row.handoff_id == handoff.id]
        later = [r for r in loose if r.id > handoff.id and config.same(r.domain, handoff.to)]
        contact = Contact(sorted(linked + later, key=lambda row: row.id))
        remedy = delivery_remedy(
            target_of(config, task, handoff.to, Purpose.PLAIN),
            contact.attempt,
            once_told(task.id, handoff.to, handoff_id=handoff.id),
            task.id,
        )
        said = telling(
            MessageKind.HANDOFF,
            task,
            handoff.to,
            handoff.id,
            handoff.payload,
            handoff_id=handoff.id,
            push=not contact.proof,
        )
        yield awaiting_contact(
            task,
            clock,
            contact,
            kind=Kind.HANDOFF,
            source_id=handoff.id,
            owner=handoff.to,
            began=handoff.created_at,
            text=handoff.payload,
            action=contact.next_action,
            commands=with_inbox(config, handoff.to, remedy.commands),
            config="" if contact.proof else remedy.config,
            handoff_id=handoff.id,
            tellings=[] if task.finished else [said],
        )


def _attempts(
    task: TaskFacts, clock: Clock, loose: list[NotificationRow], explained: set[str]
) -> Iterator[Concern]:
    """The last attempt to reach each role, unless an open handoff to it explains that."""
    config = clock.config
    runs: dict[str, list[NotificationRow]] = {}
    for row in loose:
        run = runs.setdefault(config.canonical(row.domain), [])
        if row.state.is_attempt and run and run[-1].state.proves_contact:
            run.clear()  # That message arrived, so this one is another.
        if row.state.is_attempt:
            run.append(row)
    reached = {
        config.canonical(row.domain): row.id
        for row in task.notifications
        if row.state.proves_contact and row.purpose != Purpose.WAKE
    }
    for domain, run in runs.items():
        if run and domain not in explained and reached.get(domain, 0) <= run[-1].id:
            contact, first = Contact(run), run[0]
            yield awaiting_contact(
                task,
                clock,
                contact,
                kind=Kind.HANDOFF,
                source_id=first.id,
                owner=first.domain,
                began=first.created_at,
                text=run[-1].reason or f"A notification to {first.domain}.",
                action=contact.next_action,
                commands=[once_told(task.id, first.domain)],
            )


WAIT = WaitKind(Kind.HANDOFF, has_begun, _rows)
