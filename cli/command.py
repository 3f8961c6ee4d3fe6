"""What every command has: an example, a JSON schema name, a text form and an open store."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from inspect import isgenerator
from typing import Any

import click
from django.db import Error as DatabaseError

from cli.follow_ups import for_caller
from cli.global_options import chosen_workspace, global_options, wants_json
from cli.output import Text, print_json, print_text
from tasks.actions.moved_worktrees import follow_move
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.suggestions import refuse_placeholders
from tasks.store.connection import Written, connect, noting_writes, release_connection
from tasks.store.keeping import needs_key_warning
from tasks.store.opening import reopen
from tasks.workspace.current import current_workspace


class Command(click.Command):
    """A command whose function returns a struct, which is then printed as JSON or as `text`.

    The function's return annotation is the published contract. A function that yields has each
    result printed before it goes on. `exit_status` lets a check that did not pass exit with 1.
    With `store=False`, the function opens what it needs itself.
    """

    def __init__(
        self,
        name: str,
        *,
        schema: str,
        example: str,
        text: Callable[[Any], Text],
        exit_status: Callable[[Any], int] = lambda _result: 0,
        store: bool = True,
        **settings: Any,
    ) -> None:
        indented = example.replace("\n", "\n  ")
        super().__init__(name, epilog=f"\b\nExample:\n  {indented}", **settings)
        self.params += global_options()
        self.schema = f"fairway.{schema}.v1"
        self.example = example
        self.text = text
        self.exit_status = exit_status
        self.store = store

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        refuse_placeholders(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> int:
        try:
            return self._run(ctx)
        except Refusal as refusal:
            if not wants_json():
                refusal.shown = for_caller(refusal.shown)
                if refusal.listed:
                    refusal.message = refusal.cause + "".join(map(for_caller, refusal.listed))
            raise
        except click.UsageError as error:
            # click notes whose error it is only until the function returns, and a generator's
            # body runs after that.
            error.ctx = error.ctx or ctx
            raise

    def _run(self, ctx: click.Context) -> int:
        if not gc.isenabled():
            # Start-up is over. What it made lives until the exit, so need never be scanned.
            gc.freeze()
            gc.set_threshold(20_000)  # A plan makes many objects, and next to no cycles.
            gc.enable()
        if self.store:
            open_store()
        ctx.call_on_close(release_connection)
        with recording_verdicts():
            result = super().invoke(ctx)
            if isgenerator(result):
                with closing(result):
                    return max(map(self.show, result), default=0)
        return self.show(result)

    def show(self, result: Any) -> int:
        """Print a result, and return the exit status that it calls for."""
        if wants_json():
            print_json(self.schema, result)
        else:
            print_text(self.text(result))
        return int(self.exit_status(result))


class _Commands(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Group(_Commands):
    def __init__(self, name: str, help: str) -> None:
        super().__init__(name, help=help, params=global_options())


class ParentCommand(Command, _Commands):
    """A command that has others below it, as `crew` has `crew log`. Only one of them runs."""

    def __init__(self, name: str, callback: Callable[..., Any], **settings: Any) -> None:
        @wraps(callback)
        def unless_another_runs(**options: Any) -> Any:
            if click.get_current_context().invoked_subcommand:
                return None  # Its options, which may choose the store, have not been read yet.
            open_store()
            return callback(**options)

        settings |= {"invoke_without_command": True, "subcommand_metavar": "[COMMAND]"}
        super().__init__(name, callback=unless_another_runs, store=False, **settings)

    def show(self, result: Any) -> int:
        return result if click.get_current_context().invoked_subcommand else super().show(result)


def command(name: str, **settings: Any) -> Callable[[Callable[..., Any]], Command]:
    """Declare a top-level command. A command in a group uses the group's own `command`."""
    return click.command(name, cls=Command, **settings)


def open_store() -> None:
    """Connect to the workspace's store, and upgrade it if an older release wrote it."""
    connect(chosen_workspace())
    workspace = current_workspace()
    if (unknown := workspace.config_file.unknown_keys) and needs_key_warning(workspace, unknown):
        warn(f"The config has keys that are not used: {', '.join(unknown)}.")
    reopen()
    follow_move()


@contextmanager
def recording_verdicts() -> Iterator[None]:
    """Record the verdicts that the block's writes may have changed, also if it is then refused."""
    with noting_writes() as writes:
        try:
            yield
        except Refusal:
            _record_affected_verdicts(writes)
            raise
        _record_affected_verdicts(writes)


def _record_affected_verdicts(writes: list[Written]) -> None:
    """Record the verdicts. The command has done its work, so a failure is only a warning."""
    if not writes:
        return
    from tasks.verdict.recorded import affected_tasks  # Most commands get no further than this.

    try:
        if task_ids := affected_tasks(written.changed for written in writes):
            from tasks.actions.sync import record_verdicts

            last = writes[-1]
            record_verdicts(last.actor, task_ids, last.judged)
    except (Refusal, DatabaseError) as error:
        warn(f"The plan may be out of date until `{suggest('sync')}`. {error}")
