"""A change's way to the main branch: its verdict, the queue and `sync`."""

from collections.abc import Iterator

import click

from cli.command import Group, command
from cli.follow_ups import follow_up, for_caller
from cli.global_options import actor
from cli.options import task_argument
from cli.output import Block, checklist, table, table_of
from notifications.trackers.sync import Reading, read_trackers
from tasks.core.structs import Listing, Outcome
from tasks.core.text import counted, one_line
from tasks.models.landing import Queued
from tasks.records.escalations import escalations_of
from tasks.records.landings import Synced
from tasks.store.transaction import record_loosened_rules
from tasks.verdict.queue import Queue, QueueItem, QueueTest, queue
from tasks.verdict.results import TaskVerdict
from tasks.verdict.table import merge_ready


def _readiness_text(result: TaskVerdict) -> str:
    text = checklist(f"{result.task_id} is {result.headline}.", result.checks)
    if result.ready and result.outcome != Outcome.PASS:
        text += "\nNone of these refuses it."
    return text


@command(
    "merge-ready",
    schema="merge-ready",
    text=_readiness_text,
    exit_status=lambda result: not result.ready,
    example="fairway merge-ready T-1",
)
@task_argument
def merge_ready_(task_id: str) -> TaskVerdict:
    """Show a task's verdict: every gate that it must meet.

    It changes nothing, and exits 0 only if the task may be merged.
    """
    return merge_ready(task_id)


class _ListsByDefault(Group):
    """`fairway queue` alone means `fairway queue list`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _options, subcommand, _order = self.make_parser(ctx).parse_args([*args])
        is_named = subcommand or ctx.resilient_parsing
        return super().parse_args(ctx, args if is_named else [*args, "list"])


queue_ = _ListsByDefault("queue", "List approved tasks, and test them together.")


def _to_land(command: str) -> list[Block]:
    return [f"To land what passed:\n  {for_caller(command)}"] if command else []


def flaky_text(names: list[str]) -> list[str]:
    return [f"Flaky: {one_line(name)} failed, and passed when it was run again." for name in names]


def left_text(items: list[QueueItem]) -> Iterator[str]:
    escalated = escalations_of(item.task_id for item in items)
    for item in items:
        fate = "is escalated" if item.task_id in escalated else "goes back to its holder"
        fate = "is held" if item.state == Queued.HELD else fate
        yield f"{item.task_id} {fate}: {one_line(item.reason)}."
        if item.log:
            yield f"  Its log is {item.log}"
        if item.task_id in escalated:
            decide = follow_up("coordinator", "plan", "--task", item.task_id)
            yield f"  The coordinator decides whether it goes on: {decide}"


def _queue_text(result: Queue) -> list[Block]:
    if not result.items:
        return ["No approved task is waiting to be merged."]
    return [
        table(result.items, "task_id", "state", "title", "reason"),
        *(
            f"warn  {item.task_id}: {one_line(text)}"
            for item in result.items
            for text in item.warnings
        ),
        *filter(None, [result.main_failure]),
        *flaky_text(result.flaky),
        *_to_land(result.command),
        *([f"To test them together: {follow_up('queue', 'test')}"] if result.has_untested else []),
    ]


@queue_.command(
    "list", schema="queue", text=_queue_text, example="fairway queue\nfairway queue list --json"
)
def list_() -> Queue:
    """List approved tasks in the order to merge them.

    `fairway queue` alone does this. Each task comes after those that it needs. Those that have
    passed come first, and then priority and age decide.
    """
    return queue()


def _test_text(result: QueueTest) -> list[Block]:
    if result.main_failure:
        return [result.main_failure, "No task is blamed. Mend that first."]
    runs = f"{counted(result.runs, 'run')} of the checks"
    lines: list[Block] = [f"Passed together, in {runs}: {', '.join(result.passed)}."]
    if not result.passed:
        lines = ["Nothing passed." if result.failed else "No task is ready to be tested."]
    lines += left_text([*result.failed, *result.held])
    return [*lines, *flaky_text(result.flaky), *_to_land(result.command)]


def _has_failed(result: QueueTest) -> bool:
    """Return whether a test failed or nothing can land."""
    is_stuck = (result.held or result.passed) and not result.command
    return bool(result.failed or result.main_failure or is_stuck)


@queue_.command(
    "test",
    schema="queue-test",
    text=_test_text,
    exit_status=_has_failed,
    example="fairway queue test\nfairway queue test T-1 T-4 --squash",
)
@click.argument("task_ids", metavar="[ID]...", nargs=-1)
@click.option("--squash", is_flag=True, help="Make one commit of each task, in place of a merge.")
def test(task_ids: list[str], squash: bool) -> QueueTest:
    """Merge the queue in a scratch worktree, and run the checks.

    If they fail twice, it finds the task at fault, sends that back to its holder, and goes on. It
    then exits 1, as it does if every task is held. It moves no branch. What passes frees the tasks
    that wait for it. Name tasks to test only those, with any approved tasks that they need.
    """
    from tasks.actions.queue import run_queue  # Listing the queue needs none of this.

    return run_queue(actor(), task_ids, squash=squash)


class SyncResult(Listing[Synced]):
    trackers: list[Reading]


@command(
    "sync",
    schema="sync",
    text=table_of("task_id", "change", "detail", empty="Nothing has landed or moved."),
    example="fairway sync",
)
def sync_() -> SyncResult:
    """Record what has landed, and read Linear and GitHub.

    It closes each landed task whose verdict holds, and records every other verdict. It fetches
    only with [sync] fetch = true. A tracker that cannot be read is a warning.
    """
    # `merge-ready` and `queue` need none of what these load.
    from tasks.actions.sync import sync, sync_if_possible
    from tasks.actions.worktrees.submodules import warn_of_submodules_left_behind

    record_loosened_rules(actor())
    news, readings = read_trackers()
    # Linear is of use in a workspace with no repository too.
    news += sync_if_possible(actor()) if readings else sync(actor())
    if any(item.change == "landed" for item in news):
        warn_of_submodules_left_behind()
    return SyncResult(news, len(news), False, readings)
