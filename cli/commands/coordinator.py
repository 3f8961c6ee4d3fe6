"""The coordinator's plan, and delivering it."""

import time
from contextlib import suppress
from datetime import timedelta

import click
from click.exceptions import Exit
from django.db import InterfaceError, OperationalError

from cli.command import Group
from cli.global_options import actor, wants_json
from cli.options import DURATION, limit_option, task_option
from cli.output import Block, cell, left_out
from cli.wakes import WAKE_OUTPUT, send_option
from notifications.delivery.dispatch import Outcome
from notifications.delivery.tick import WakeItem, send_everything, wake
from notifications.plan.selectors import coordinator_plan
from notifications.plan.structs import PlanItem
from notifications.plan.wakes import WakeKind
from notifications.waits.contact import records_proof
from tasks.errors import Refusal, warn
from tasks.git import GitError
from tasks.store.connection import let_go, store_failure
from tasks.store.opening import reopen
from tasks.structs import Listing
from tasks.times import now, short_duration

coordinator = Group("coordinator", "See what needs someone, and tell them.")


def _item_text(item: PlanItem) -> str:
    flag = "FAILED" if item.failed else "STALE" if item.stale else ""
    caveat = " (only once they are told)" * records_proof(item.command)
    about = item.task_id or item.title
    lines = [
        f"{flag:<7}{about}  {item.kind}  on {item.owner} for {short_duration(now() - item.since)}",
        cell(item.text)[:200],
        f"{item.action}{caveat}: {item.command}",
    ]
    if item.review_signature:
        lines.insert(
            2, f"commit={item.commit[:12] or '-'} review_signature={item.review_signature}"
        )
    return "\n       ".join(lines)


def _plan_text(plan: Listing[PlanItem]) -> list[Block]:
    return ["\n".join(map(_item_text, plan.items)) or "Nothing is waiting.", *left_out(plan)]


@coordinator.command(
    "plan", schema="coordinator-plan", text=_plan_text, example="fairway coordinator plan"
)
@task_option
@limit_option
def plan(task_id: str, limit: int) -> Listing[PlanItem]:
    """List what needs someone, most urgent first."""
    return coordinator_plan(task_id, limit=limit)


def _sync() -> None:
    from tasks.landing.sync import sync  # The plan alone has no need of it.

    try:
        sync(actor())
    except GitError as error:  # Messages must go out all the same.
        if error.code not in ("no_git", "base_missing"):
            warn(f"Nothing was synced. {error.message}")


@coordinator.command("tick", example="fairway coordinator tick --send --every 30s", **WAKE_OUTPUT)
@task_option
@click.option(
    "--completion-handback-wake",
    "handbacks",
    is_flag=True,
    help="Only wake the next owners of stale handbacks and closeouts.",
)
@send_option
@click.option("--every", type=DURATION, help="Repeat until interrupted.")
@limit_option
def tick(
    task_id: str, handbacks: bool, send: bool, every: timedelta | None, limit: int
) -> Listing[WakeItem]:
    """Deliver what is undelivered, and send wakes.

    It runs `sync` first. With neither --send nor a wake flag, it prints the plan, as `coordinator
    plan` does. Roles with no target are left to their inbox. --task also skips the pause after a
    failure.
    """

    # It prints for itself, because it has two kinds of result and may repeat.
    def once(*, only_news: bool = False) -> int:
        _sync()
        if handbacks:
            sent = wake(actor(), [WakeKind.COMPLETION_HANDBACK], task_id, send=send)
        elif send:
            sent = send_everything(actor(), task_id)
        else:
            return plan.show(coordinator_plan(task_id, limit=limit))
        quiet = all(item.outcome == Outcome.SUPPRESSED for item in sent.items)
        return 0 if only_news and quiet else tick.show(sent)

    if every is None:
        raise Exit(once())
    if not every:
        raise click.UsageError("--every must be longer than zero.")
    with suppress(KeyboardInterrupt):
        once()  # If the first round fails, the command is wrong. Later failures may pass.
        while True:
            let_go()
            time.sleep(every.total_seconds())
            try:
                reopen()
                once(only_news=not wants_json())
            except (OperationalError, InterfaceError) as error:
                warn(store_failure(error).message)
            except Refusal as refusal:  # such as a config that is being edited
                warn(refusal.message)
    raise Exit(0)
