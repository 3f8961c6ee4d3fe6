"""The coordinator's plan, its audit and its review waits, and delivering them."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from textwrap import indent
from typing import Any, cast

import click
from click.exceptions import Exit

from cli.command import Command, Group
from cli.follow_ups import for_caller
from cli.global_options import actor, wants_json
from cli.options import DURATION, OneOf, check_interval, limit_option, task_option
from cli.output import Block, Table, left_out
from cli.plan_text import folds_text, row_text, waits_table
from notifications.delivery.tick import Outcome, WakeItem, send_everything, wake
from notifications.waits.audit import Trouble, audit_notifications
from notifications.waits.contact import explained
from notifications.waits.detail import list_review_waits
from notifications.waits.plan import coordinator_plan
from notifications.waits.structs import AuditRow, Kind, MessageKind, Plan, ReviewWait
from tasks.core.structs import Listing, listing
from tasks.store.opening import repeat

coordinator = Group("coordinator", "See what needs someone, and tell them.")
audit = Group("audit", "Trace what became of each notification.")
review_waits = Group("review-waits", "See who owes a review, and whether they know.")


_send_option = click.option("--send", is_flag=True, help="Deliver, and record what happened.")


def _wake_text(item: WakeItem) -> str:
    why = f" ({item.reason})" if item.reason else ""
    head = f"{item.task_id} {item.kind} to {item.to}: {item.outcome}{why}"
    if item.outcome not in (Outcome.DRY_RUN, Outcome.SENT):
        return head
    where = f"at {item.target}" if item.target else "yourself, since it has no target"
    return (
        f"{head}, action={item.action}\n{indent(item.prompt, '  | ', lambda _line: True)}\n"
        f"  If you deliver this {where}, record it:\n  {for_caller(item.command)}"
    )


def _wakes_text(wakes: Listing[WakeItem]) -> str:
    lines = [_wake_text(item) for item in wakes.items if item.outcome != Outcome.SUPPRESSED]
    reasons = Counter(item.reason for item in wakes.items if item.outcome == Outcome.SUPPRESSED)
    lines += [f"{count} suppressed: {reason}" for reason, count in reasons.items()]
    return "\n".join(lines) or "Nothing to send."


_WAKE_OUTPUT: dict[str, Any] = {
    "schema": "wakes",
    "text": _wakes_text,
    "exit_status": lambda wakes: any(i.outcome == Outcome.NOTIFICATION_FAILED for i in wakes.items),
}


def _plan_text(plan: Plan) -> list[Block]:
    shows_all = click.get_current_context().params["limit"] == 0
    rows = [row_text(item) for item in plan.items if shows_all or not item.folded]
    folds = [] if shows_all else plan.folds
    unfolded = listing(rows, total=plan.total - sum(fold.count for fold in folds))
    return ["\n".join(rows) or "Nothing is waiting.", *left_out(unfolded), *folds_text(folds)]


@coordinator.command(
    "plan", schema="coordinator-plan", text=_plan_text, example="fairway coordinator plan"
)
@task_option
@click.option("--kind", type=OneOf(Kind), metavar="KIND", help="Only this kind, such as question.")
@limit_option
def plan(task_id: str, limit: int, kind: Kind | None) -> Plan:
    """List what needs someone, most urgent first."""
    return coordinator_plan(task_id, limit=limit, kind=kind, gather=not wants_json())


@coordinator.command("tick", example="fairway coordinator tick --send --every 30s", **_WAKE_OUTPUT)
@task_option
@click.option(
    "--completion-handback-wake",
    "handbacks",
    is_flag=True,
    help="Only wake the next owners of stale handbacks and closeouts.",
)
@_send_option
@click.option("--every", type=DURATION, help="Repeat until interrupted.")
@limit_option
def tick_(
    task_id: str, handbacks: bool, send: bool, every: timedelta | None, limit: int
) -> Listing[WakeItem]:
    """Deliver what is undelivered, and send wakes.

    It runs `sync` first. With neither --send nor a wake flag, it prints the plan, as `coordinator
    plan` does. Roles with no target are left to their inbox. --task also skips the pause after a
    failure.
    """

    # The plan alone has no need of these.
    from notifications.trackers.sync import read_trackers
    from tasks.actions.sync import sync_if_possible

    # It prints for itself, because it has two kinds of result and may repeat.
    def one_round(*, only_news: bool = False) -> int:
        read_trackers(for_a_tick=True)
        sync_if_possible(actor())
        if handbacks:
            sent = wake(actor(), MessageKind.COMPLETION_HANDBACK_WAKE, task_id, send=send)
        elif send:
            sent = send_everything(actor(), task_id)
        else:
            waits = coordinator_plan(task_id, limit=limit, gather=not wants_json())
            return cast(Command, plan).show(waits)
        quiet = all(item.outcome == Outcome.SUPPRESSED for item in sent.items)
        return 0 if only_news and quiet else cast(Command, tick_).show(sent)

    if every is None:
        raise Exit(one_round())
    check_interval(every)
    with suppress(KeyboardInterrupt):
        one_round()  # If the first round fails, the command is wrong. Later failures may pass.
        repeat(lambda: one_round(only_news=not wants_json()), every)
    raise Exit(0)


def _wake_failure(row: AuditRow) -> str:
    return row.wake_reason if row.wake_state and row.wake_state.is_failure else ""


def _audit_text(audited: Listing[AuditRow]) -> list[Block]:
    if not audited.items:
        return ["No notification needs anything."]
    columns = [
        "task",
        "source",
        "to",
        "state",
        "delivery",
        "since",
        "wake state",
        "failure",
        "next action",
        "command",
    ]
    rows = [
        [
            *(row.task_id, row.source, row.to, row.state, row.delivery, row.since, row.wake_state),
            *(explained(row.failure or _wake_failure(row)), row.next_action),
            next((for_caller(command) for command in row.commands if not command.looks), ""),
        ]
        for row in audited.items
    ]
    return [Table(columns, rows), *left_out(audited)]


@audit.command(
    "notifications",
    schema="notification-audit",
    text=_audit_text,
    example="fairway audit notifications --task T-1 --all",
)
@task_option
@click.option(
    "--all", "everything", is_flag=True, help="Include settled rows, and waits with no message."
)
@click.option(
    "--only", type=OneOf(Trouble), help="Only those with no proof of delivery, or that failed."
)
@limit_option
def notifications(task_id: str, **options: Any) -> Listing[AuditRow]:
    """List the waits whose delivery needs attention."""
    return audit_notifications(task_id, **options)


def _review_waits_text(waits: Listing[ReviewWait]) -> list[Block]:
    if not waits.items:
        return ["No review waits."]
    return [waits_table(waits.items, "id", "state", "since", "reason", "action"), *left_out(waits)]


@review_waits.command(
    "list",
    schema="review-waits",
    text=_review_waits_text,
    example="fairway review-waits list --blocking",
)
@task_option
@click.option("--blocking", is_flag=True, help="Only those not resolved or cancelled.")
@click.option("--stale", is_flag=True, help="Only those past the timeout.")
@limit_option
def list_(task_id: str, **options: Any) -> Listing[ReviewWait]:
    """List the review waits of unfinished tasks, or of one task."""
    return list_review_waits(task_id, **options)


@review_waits.command("wake", example="fairway review-waits wake --task T-1 --send", **_WAKE_OUTPUT)
@task_option
@_send_option
def wake_(task_id: str, send: bool) -> Listing[WakeItem]:
    """Tell the coordinator of resolved, stale and failed waits.

    Without --send, it only shows the prompts.
    """
    return wake(actor(), MessageKind.REVIEW_WAIT_WAKE, task_id, send=send)
