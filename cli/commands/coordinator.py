"""The coordinator's plan, and delivering it."""

from contextlib import suppress
from datetime import timedelta

import click
from click.exceptions import Exit

from cli.command import Group
from cli.global_options import actor, wants_json
from cli.options import DURATION, check_interval, choice, limit_option, task_option
from cli.output import Block, left_out
from cli.plan_text import folds_text, row_text
from cli.wakes import WAKE_OUTPUT, send_option
from notifications.delivery.dispatch import Outcome
from notifications.delivery.tick import WakeItem, send_everything, wake
from notifications.plan.selectors import coordinator_plan
from notifications.plan.structs import Kind, Plan
from notifications.plan.wakes import WakeKind
from tasks.store.waiting import repeat
from tasks.structs import Listing, listing

coordinator = Group("coordinator", "See what needs someone, and tell them.")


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
@click.option("--kind", type=choice(Kind), metavar="KIND", help="Only this kind, such as question.")
@limit_option
def plan(task_id: str, limit: int, kind: Kind | None = None) -> Plan:
    """List what needs someone, most urgent first."""
    return coordinator_plan(task_id, limit=limit, kind=kind)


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

    # The plan alone has no need of these.
    from notifications.trackers.sync import read_trackers
    from tasks.sync import sync_if_possible

    # It prints for itself, because it has two kinds of result and may repeat.
    def once(*, only_news: bool = False) -> int:
        read_trackers(for_a_tick=True)
        sync_if_possible(actor())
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
    check_interval(every)
    with suppress(KeyboardInterrupt):
        once()  # If the first round fails, the command is wrong. Later failures may pass.
        repeat(lambda: once(only_news=not wants_json()), every)
    raise Exit(0)
