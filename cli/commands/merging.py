"""The merge queue."""

import click

from cli.command import Group
from cli.follow_ups import follow_up, for_caller
from cli.global_options import actor
from cli.output import Block, table
from tasks.errors import ShellCommand, suggest
from tasks.queue import selectors
from tasks.queue.structs import Queue, QueueTest
from tasks.text import counted, one_line


class _ListsByDefault(Group):
    """`fairway queue` alone means `fairway queue list`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _options, subcommand, _order = self.make_parser(ctx).parse_args([*args])
        is_named = subcommand or ctx.resilient_parsing
        return super().parse_args(ctx, args if is_named else [*args, "list"])


queue = _ListsByDefault("queue", "List approved tasks, and test them together.")


def _to_land(command: str) -> list[Block]:
    land = ShellCommand(command, suggest("sync"))
    return [f"To land what passed:\n  {for_caller(land)}"] if command else []


def _queue_text(result: Queue) -> list[Block]:
    if not result.items:
        return ["No approved task is waiting to be merged."]
    return [
        table(result.items, "task_id", "state", "title", "reason"),
        *(
            f"warn  {one.task_id}: {one_line(text)}"
            for one in result.items
            for text in one.warnings
        ),
        *filter(None, [result.main_failure]),
        *_to_land(result.command),
        *([f"To test them together: {follow_up('queue', 'test')}"] if result.has_untested else []),
    ]


@queue.command(
    "list", schema="queue", text=_queue_text, example="fairway queue\nfairway queue list --json"
)
def list_() -> Queue:
    """List approved tasks in the order to merge them.

    `fairway queue` alone does this. Dependencies and stacked lanes come first, then priority, then
    age.
    """
    return selectors.queue()


def _test_text(result: QueueTest) -> list[Block]:
    if result.main_failure:
        return [result.main_failure, "No task is blamed. Mend that first."]
    runs = f"{counted(result.runs, 'run')} of the checks"
    lines: list[Block] = [f"Passed together, in {runs}: {', '.join(result.passed)}."]
    if not result.passed:
        lines = ["Nothing passed." if result.failed else "No task is ready to be tested."]
    for item in result.failed:
        log = f"\n  Its log is {item.log}" if item.log else ""
        lines.append(f"{item.task_id} goes back to its holder: {one_line(item.reason)}.{log}")
    lines += [f"{item.task_id} is held: {one_line(item.reason)}." for item in result.held]
    return [*lines, *_to_land(result.command)]


def _has_failed(result: QueueTest) -> bool:
    """It also fails if tasks wait and none can be landed, so `queue test && git merge` is safe."""
    is_stuck = (result.held or result.passed) and not result.command
    return bool(result.failed or result.main_failure or is_stuck)


@queue.command(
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

    If they fail, it finds the task at fault, sends that back to its holder, and goes on. It then
    exits 1, as it does if every task is held. It moves no branch, and prints the command that lands
    what passed. Name tasks to test only those, with any approved tasks that they need.
    """
    from tasks.queue.services import run_queue  # Listing the queue needs none of this.

    return run_queue(actor(), task_ids, squash=squash)
