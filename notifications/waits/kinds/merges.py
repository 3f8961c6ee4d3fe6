"""Every domain has approved, and the coordinator has yet to be told."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Telling
from notifications.waits.actions import Action
from notifications.waits.contact import Contact
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun
from notifications.waits.kinds.delivering import awaiting_contact
from notifications.waits.kinds.merge_commands import merge_of_approved, to_meet
from notifications.waits.merging import (
    current_landing,
    merge_obstacle,
    merge_warnings,
    unmet_without_a_wait,
)
from notifications.waits.reviews import has_moved_on, standing
from notifications.waits.structs import MessageKind
from tasks.errors import suggest
from tasks.facts.standing import Standing, approves, review_signature
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.names import COORDINATOR
from tasks.suggestions import Suggestion, to_look


def _all_approvals(task: TaskFacts, clock: Clock) -> Standing:
    """Empty unless the task is unfinished, is not reverted, and every domain approves."""
    is_over = task.finished or task.is_reverted
    reviews = standing(task, clock.config) if task.reviews and not is_over else {}
    stand = (r and approves(r) and not has_moved_on(task, r) for r in reviews.values())
    return reviews if all(stand) else {}


def _approvals_text(reviews: Standing) -> str:
    names = [
        f"{domain} (“{review.reason}”)" if review and review.reason else domain
        for domain, review in reviews.items()
    ]
    return f"Approved by {', '.join(names)}."


def review_complete(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    """Open until the coordinator has been told of exactly this commit and these reviews."""
    if not (reviews := _all_approvals(task, clock)) or current_landing(task, clock):
        return
    signature = review_signature(task.id, task.commit, reviews)
    contact = Contact(
        row
        for row in task.notifications
        if row.signature == signature and clock.config.same(row.domain, COORDINATOR)
    )
    last = max(filter(None, reviews.values()), key=lambda review: review.id)
    obstacle, check = merge_obstacle(task.unmet_gates), suggest("merge-ready", task.id)
    text = " ".join(filter(None, [obstacle, _approvals_text(reviews), merge_warnings(task)]))
    noted = suggest(
        "record",
        "notification",
        task.id,
        domain=COORDINATOR,
        state=State.ACKNOWLEDGED,
        signature=signature,
    )
    # A wake covers it, so a tick does not send it.
    said = Telling(
        MessageKind.REVIEW_COMPLETE,
        COORDINATOR,
        signature,
        text,
        check,
        Purpose.REVIEW_COMPLETE,
        push=False,
    )
    yield awaiting_contact(
        task,
        clock,
        contact,
        kind=Kind.REVIEW_COMPLETE,
        source_id=last.id,
        owner=COORDINATOR,
        began=last.created_at,
        text=text,
        action=Action.RUN_MERGE_READY,
        commands=[
            to_look(check),
            *(
                to_meet(unmet_without_a_wait(task))
                if obstacle
                else [merge_of_approved(task, clock)]
            ),
            Suggestion("As the coordinator, leave it for later", noted),
        ],
        commit=task.commit,
        approved_domains=tuple(reviews),
        review_signature=signature,
        tellings=[] if contact.proof else [said],
    )


WAIT = WaitKind(Kind.REVIEW_COMPLETE, has_begun, review_complete)
