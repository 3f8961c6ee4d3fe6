"""The rule of review waits: a pure function of one task's facts and the time."""

from notifications.waits.contact import Contact, Remedy, address, delivery_remedy, once_told
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.structs import Action, NotificationRow, ReviewWait, WaitState
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR, OPERATOR
from tasks.core.structs import FactRow
from tasks.core.suggestions import Placeholder, Suggestion, first_command, to_look
from tasks.git import same_commit
from tasks.models.facts import Purpose
from tasks.models.proof import Reverted
from tasks.records.facts import HandoffRow, ReviewRow
from tasks.records.reviews import Standing, approves, ask_for_review, standing_reviews
from tasks.workspace.config import REVIEW, TODO, Config


class _Domain:
    """The review rows of one required domain, oldest first."""

    def __init__(self, config: Config, task: TaskFacts, name: str) -> None:
        def is_ours(purpose: Purpose, domain: str) -> bool:
            return purpose == Purpose.REVIEW_REQUEST and config.same(domain, name)

        self.name = name
        self.requests: list[HandoffRow] = [h for h in task.handoffs if is_ours(h.purpose, h.to)]
        self.notifications: list[NotificationRow] = [
            row for row in task.notifications if is_ours(row.purpose, row.domain)
        ]
        self.reviews: list[ReviewRow] = [r for r in task.reviews if config.same(r.domain, name)]
        self.rows: list[FactRow] = [*self.requests, *self.notifications, *self.reviews]

    def latest_request(self, entries: list[FactRow]) -> FactRow | None:
        """Return the latest request for review, or entry into the status `review`.

        The first entry does not count if it only continues an open request.
        """
        before = [row for row in self.rows if entries and row.id < entries[0].id]
        if before and not any(isinstance(row, ReviewRow) for row in before):
            entries = entries[1:]
        return max([*self.requests, *entries], key=lambda row: row.id, default=None)

    def contact_since(self, request: FactRow) -> Contact:
        current = (None, *(handoff.id for handoff in self.requests[-1:]))
        return Contact(
            row for row in self.notifications if row.id >= request.id and row.handoff_id in current
        )


def standing(task: TaskFacts, config: Config) -> Standing:
    return standing_reviews(config, task.review_domains, task.reviews)


def has_moved_on(task: TaskFacts, approval: ReviewRow) -> bool:
    """Return whether the verdict refuses an approval, since it is of an earlier change."""
    if not task.verdict or same_commit(approval.commit, task.verdict.commit):
        return False
    return any(gate.name == "reviews" and gate.sends_back for gate in task.unmet_gates)


def review_waits(task: TaskFacts, context: RuleContext) -> list[ReviewWait]:
    """Return one wait for each required domain, once the task is under review."""
    if not task.has_facts:
        return []
    reviews = standing(task, context.config)
    domains = [_Domain(context.config, task, name) for name in reviews]
    rows = [*task.review_entries, *(row for domain in domains for row in domain.rows)]
    restarts = [row.id for row in task.reverts if row.state == Reverted.REOPENED]
    rows = [row for row in rows if row.id > max(restarts, default=0)]
    if not rows or (task.is_reverted and not task.finished):
        return []
    opening = min(rows, key=lambda row: row.id)
    can_merge = task.status == REVIEW and all(map(approves, reviews.values()))
    return [
        _wait(task, domain, reviews[domain.name], opening, can_merge, context) for domain in domains
    ]


def _wait(
    task: TaskFacts,
    domain: _Domain,
    review: ReviewRow | None,
    opening: FactRow,
    can_merge: bool,
    context: RuleContext,
) -> ReviewWait:
    request = domain.latest_request(task.review_entries) or opening
    if review is None and domain.reviews and domain.reviews[-1].id > request.id:
        request = domain.reviews[-1]  # Its approval lapsed: what they were told is out of date.
    contact = domain.contact_since(request)
    answer = review if review and review.id >= request.id else None
    since = answer.created_at if answer else contact.clock_start(request.created_at)
    late = context.is_past(context.due(since))

    if review and approves(review) and has_moved_on(task, review):
        state, action = WaitState.LAPSED, Action.NONE  # The wait is on the holder, to submit.
        reason = "The approval has lapsed, since the branch has moved on to another change."
    elif approves(review):
        state, reason = WaitState.RESOLVED, "Approved."
        action = Action.RUN_MERGE_READY if can_merge else Action.NONE
        if review and review.carried:
            reason = "Approved on an earlier commit with the same change."
        elif review and review.other_commit:
            reason = "Approved on another commit."
    elif task.finished:
        state, action, reason = WaitState.CANCELLED, Action.NONE, f"The task is {task.status}."
    elif answer:
        state, action = WaitState.CHANGES_REQUESTED, Action.ADDRESS_REVIEW
        reason = answer.reason or f"The verdict was {answer.verdict}."
    else:
        state, action, reason = _unanswered(context.config, domain.name, contact, late)

    blocking = state not in (WaitState.RESOLVED, WaitState.LAPSED, WaitState.CANCELLED)
    shown = contact.standing(contact.proof)
    provider, target = address(context.config, domain.name, shown)
    handoff_id = domain.requests[-1].id if domain.requests else None
    remedy = _remedy(context.config, task, action, domain.name, contact, handoff_id)
    return ReviewWait(
        id=f"{task.id}/{domain.name}",
        task_id=task.id,
        title=task.title,
        domain=domain.name,
        state=state,
        action=action,
        owner=(task.owner or COORDINATOR) if action == Action.ADDRESS_REVIEW else domain.name,
        blocking=blocking,
        stale=blocking and late,
        notification_blocked=blocking and not answer and not contact.proof,
        reason=reason,
        notification_state=shown.state if shown else None,
        provider=provider,
        target=target,
        requested_at=request.created_at,
        since=since,
        last_notified_at=contact.attempt.created_at if contact.attempt else None,
        expected_response_at=context.due(since) if blocking else None,
        request_id=request.id,
        handoff_id=handoff_id,
        notification_id=contact.latest.id if contact.latest else None,
        review_id=review.id if review else None,
        other_commit=review is not None and review.other_commit and not review.carried,
        command=first_command(remedy.commands),
        commands=remedy.commands,
        config=remedy.config,
    )


def _unanswered(
    config: Config, domain: str, contact: Contact, late: bool
) -> tuple[WaitState, Action, str]:
    state = WaitState.STALE if late else WaitState.PENDING
    if config.same(domain, OPERATOR):  # The plan is how a person is told.
        return state, Action.AWAIT_REVIEW, "It needs a person's review."
    if contact.proof and late:
        return state, Action.NUDGE_REVIEWER, f"{domain} was told, and has not answered in time."
    if contact.proof:
        return state, Action.AWAIT_REVIEW, f"{domain} was told."
    if domain.lower() not in config.known_names():
        reason = f"No role, alias, route or target in the config knows {domain}."
        return WaitState.NOTIFICATION_FAILED, Action.MAPPING_REQUIRED, reason
    if contact.attempt and contact.failed:
        return WaitState.NOTIFICATION_FAILED, contact.next_action, contact.attempt.cause
    if contact.attempt:
        return state, contact.next_action, f"Sent to {domain}, with no proof of delivery."
    return state, contact.next_action, f"Nobody has told {domain}."


def _remedy(
    config: Config,
    task: TaskFacts,
    action: Action,
    domain: str,
    contact: Contact,
    handoff_id: int | None,
) -> Remedy:
    look = to_look(suggest("task-detail", task.id))
    match action:
        case Action.NONE:
            return Remedy([])
        case Action.RUN_MERGE_READY:
            return Remedy([to_look(suggest("merge-ready", task.id))])
        case Action.AWAIT_REVIEW if config.same(domain, OPERATOR):
            read = suggest("review", task.id, domain=domain)
            return Remedy([Suggestion("Read it, and give your verdict", read, looks=True)])
        case Action.AWAIT_REVIEW:
            verdict = suggest(
                "record", "review", task.id, reviewer=domain, verdict=Placeholder.VERDICT
            )
            return Remedy([look, Suggestion(f"For {domain}, once it is read", verdict)])
        case Action.ADDRESS_REVIEW if task.status == TODO:
            return Remedy([look])
        case Action.ADDRESS_REVIEW:
            again = ask_for_review(config, task.id, owner=task.owner, branch=task.branch)
            return Remedy([Suggestion("Once it is addressed", again), look])
        case Action.NUDGE_REVIEWER:
            nudge = suggest(
                "record", "handoff", task.id, to=domain, payload="This still needs you."
            )
            return Remedy([Suggestion("Nudge the reviewer", nudge)])
        case Action.MAPPING_REQUIRED:
            return _unknown_domain(config, task, domain)
    proof = once_told(task.id, domain, handoff_id=handoff_id)
    return delivery_remedy(config.target(domain), contact.attempt, proof, task.id)


def _unknown_domain(config: Config, task: TaskFacts, domain: str) -> Remedy:
    others = [name for name in task.review_domains if not config.same(name, domain)]
    kept = ",".join(others or [config.fairway.default_review_domain])
    drop = suggest("update", task.id, review_domains=kept, reason=Placeholder.WHY)
    # A config that names one role no longer has the default ones.
    roles = [*(role.name for role in config.roles if config.roles is Config().roles), domain]
    lines = "\n".join(f'[[roles]]\nname = "{role}"' for role in roles)
    return Remedy([Suggestion(f"Do without {domain}", drop)], lines)
