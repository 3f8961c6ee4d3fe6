"""External notifiers: which there are, what they would send, and sending it."""

import os
import re
from datetime import timedelta
from importlib import import_module

from msgspec import Struct

from notifications.delivery.transports import LONGEST_RETRY, TransportError
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.ledger import facts_of
from notifications.waits.recording import classify, open_handback
from notifications.waits.reviews import review_waits
from tasks.core.errors import Refusal, suggest
from tasks.core.privacy import has_credential
from tasks.core.structs import Listing, listing
from tasks.core.templates import render_text
from tasks.models import Event
from tasks.models.deliveries import Notification, State
from tasks.records.backlog import get_task
from tasks.records.dates import CLOCK_SKEW
from tasks.records.reviews import ask_for_review, signature
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor, role_name
from tasks.workspace.config import Notifier, NotifierMode, NotifierTemplate, NotifierType
from tasks.workspace.current import current_config, current_workspace

RETRY_AFTER = "retry_after"


class NotifierRow(Struct):
    name: str
    type: NotifierType
    mode: NotifierMode
    target_env: str
    target_env_set: bool
    domains: list[str]
    template_name: NotifierTemplate
    rate_limit_per_minute: int


class Notice(Struct):
    id: int | None  # of the last notification recorded
    task_id: str
    domain: str
    notifier: str
    type: NotifierType
    template: NotifierTemplate
    target: str
    text: str
    state: State | None  # None for a dry run that recorded nothing
    reason: str


def list_notifiers(*, disabled: bool, limit: int) -> Listing[NotifierRow]:
    found = [
        NotifierRow(
            name=notifier.name,
            type=notifier.type,
            mode=notifier.mode,
            target_env=notifier.target_env,
            target_env_set=bool(os.environ.get(notifier.target_env)),
            domains=list(notifier.domains),
            template_name=notifier.template_name,
            rate_limit_per_minute=notifier.rate_limit_per_minute,
        )
        for notifier in current_config().external_notifiers
        if disabled or notifier.mode != NotifierMode.DISABLED
    ]
    return listing(found, limit)


def dry_run(
    actor: Actor,
    name: str,
    task_id: str,
    *,
    domain: str,
    template: NotifierTemplate | None = None,
    record_intent: bool = False,
) -> Notice:
    notifier = _usable_notifier(name, domain, sending=False)
    notice = _new_notice(notifier, task_id, domain, template, "", None)
    if record_intent:
        with write(actor) as writer:
            notice.id = writer.append(_notification(notice, State.INTENT, None)).id
        notice.state = State.INTENT
    return notice


def send(
    actor: Actor,
    name: str,
    task_id: str,
    *,
    domain: str,
    template: NotifierTemplate | None = None,
    target: str = "",
    handoff_id: int | None = None,
) -> Notice:
    """Record `sent`, deliver, and only then record how it went."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", target) or has_credential(target):
        raise Refusal(
            "invalid_target",
            "--target is only a label: letters, digits, dots, dashes, underscores.",
        )
    notifier = _usable_notifier(name, domain, sending=True)
    if (template or notifier.template_name) == NotifierTemplate.COMPLETION_HANDBACK:
        handoff_id = handoff_id or open_handback(get_task(task_id), domain)
    notice = _new_notice(notifier, task_id, domain, template, target, handoff_id)
    state, cause, retry_at = State.NOTIFICATION_DELIVERED, "", None
    try:
        with write(actor) as writer:
            if is_told_to_wait(writer, notifier):
                raise TransportError(RETRY_AFTER)
            if limited := over_rate(writer, notifier):
                raise TransportError(limited)
            sent = writer.append(_notification(notice, State.SENT, handoff_id))
        transmit(
            notifier, str(sent.id), notice.template, notice.task_id, notice.domain, notice.text
        )
    except TransportError as error:
        state, cause, retry_at = State.NOTIFICATION_FAILED, str(error), error.retry_at
    with write(actor) as writer:
        outcome = _notification(notice, state, handoff_id, cause)
        outcome.retry_at = retry_at
        writer.append(outcome)
    notice.id, notice.state, notice.reason = outcome.id, state, cause
    return notice


def render_prompt(
    template: str, task: TaskFacts, to: str, handoff_id: int | None, context: RuleContext
) -> str:
    """Return a fixed text that can leave Fairway: ids, names, states and commands.

    The templates are given no text that a user wrote, so they cannot pass any on.
    """
    waits = review_waits(task, context)
    values = {
        "task_id": task.id,
        "status": task.status,
        "to": to,
        "ask_again": ask_for_review(context.config, task.id, owner=task.owner, branch=task.branch),
        "handoff_id": str(handoff_id or ""),
        "waits": [(wait.domain, wait.state.value) for wait in waits],
        "blocked": any(wait.blocking for wait in waits),
        "actions": [wait.action.value for wait in waits],
    }
    return render_text(f"prompts/{template}.txt", values).strip()


def obstacle(notifier: Notifier, domain: str, *, sending: bool = True) -> str:
    """Return a fixed phrase for what in the config keeps the notifier from this domain, if any."""
    if notifier.mode == NotifierMode.DISABLED:
        return "notifier_disabled"
    if sending and notifier.mode != NotifierMode.SEND:
        return "notifier_dry_run"
    if notifier.domains and not any(current_config().same(domain, d) for d in notifier.domains):
        return "domain_not_allowed"
    return ""


def over_rate(writer: Writer, notifier: Notifier) -> str:
    """Return `rate_limited` if the notifier has reached its limit, and otherwise nothing.

    Sends are counted in the store and under the write lock, so the limit holds across processes.
    """
    recent = Notification.objects.filter(
        notifier=notifier.name,
        state=State.SENT,
        created_at__gt=writer.now - timedelta(minutes=1),
        created_at__lte=writer.now + CLOCK_SKEW,
    )
    return "rate_limited" if 0 < notifier.rate_limit_per_minute <= recent.count() else ""


def is_told_to_wait(writer: Writer, notifier: Notifier) -> bool:
    """Return whether the receiver's Retry-After still holds. It holds for all of its messages."""
    lately = (writer.now - LONGEST_RETRY, writer.now + CLOCK_SKEW)
    asked = Notification.objects.filter(notifier=notifier.name, created_at__range=lately)
    return asked.filter(retry_at__gt=writer.now).exists()


def transmit(notifier: Notifier, key: str, kind: str, task_id: str, domain: str, text: str) -> None:
    """Hand a text to the notifier's transport.

    `key` is the same when a message is sent again, so that a receiver can drop the repeat.
    """
    # Two projects have the same task ids, and may share a receiver.
    began = Event.objects.order_by("id").values_list("created_at", flat=True).first()
    project = signature(current_workspace().name, began)
    payload = {
        "id": f"msg_{project}_{key}",
        "type": kind,
        "task_id": task_id,
        "domain": domain,
        "text": text,
    }
    # Imported late, because httpx takes longer to load than most commands take to run.
    import_module(f"notifications.delivery.transports.{notifier.type}").deliver(notifier, payload)


def _usable_notifier(name: str, domain: str, *, sending: bool) -> Notifier:
    hint = suggest("notify", "notifiers", include_disabled=True)
    if not (notifier := current_config().notifier(name)):
        raise Refusal("notifier_not_found", f"The config has no notifier {name!r}.", hint)
    if code := obstacle(notifier, domain, sending=sending):
        cause = f"its mode is {notifier.mode}"
        if code == "domain_not_allowed":
            cause = f"its domains are {', '.join(notifier.domains)}"
        raise Refusal(code, f"The notifier {notifier.name} cannot tell {domain}: {cause}.", hint)
    return notifier


def _new_notice(
    notifier: Notifier,
    task_id: str,
    domain: str,
    template: NotifierTemplate | None,
    target: str,
    handoff_id: int | None,
) -> Notice:
    task, domain = get_task(task_id), role_name(domain, "domain")
    template = template or notifier.template_name
    return Notice(
        id=None,
        task_id=task.id,
        domain=domain,
        notifier=notifier.name,
        type=notifier.type,
        template=template,
        target=target or notifier.target_env or notifier.name,
        text=render_prompt(template, facts_of(task), domain, handoff_id, RuleContext.read()),
        state=None,
        reason="",
    )


def _notification(
    notice: Notice, state: State, handoff_id: int | None, cause: str = ""
) -> Notification:
    notification = Notification(
        task_id=notice.task_id,
        domain=notice.domain,
        state=state,
        handoff_id=handoff_id,
        notifier=notice.notifier,
        provider=notice.notifier,
        target=notice.target,
        reason=cause or f"template={notice.template}",
    )
    classify(notification)
    return notification
