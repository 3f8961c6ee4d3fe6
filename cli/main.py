"""The root of the command tree, and the one place where errors are printed."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from itertools import pairwise, takewhile

import click
from django.apps import apps
from django.conf import settings
from django.db import Error as DatabaseError

from cli import __version__
from cli.global_options import global_options
from cli.output import as_refusal, print_error, warnings_on_stderr
from tasks.core import times
from tasks.core.errors import Refusal

# Who uses each command, and its `module:name` in cli/commands. Only the one that runs is imported.
COMMANDS = {
    "Run a night, in this order": {
        "setup": "setup:setup",
        "import": "import_:import_",
        "crew": "crew:crew",
        "catch-up": "catch_up:catch_up_",
        "land": "land:land_",
    },
    "Work beside agents that you start yourself": {
        "up": "serve:up",
        "add": "edit:add",
        "next": "next_:next_",
        "submit": "checks:submit_",
        "review": "review:review_",
        "ask": "inbox:ask",
        "answer": "inbox:answer",
        "queue": "merging:queue_",
    },
    "Looking things up": {
        "list": "browse:list_",
        "task-detail": "detail:task_detail",
        "show": "detail:show",
        "search": "browse:search",
        "tree": "browse:tree",
    },
    "More for coordinators": {
        "update": "edit:update",
        "coordinator": "coordinator:coordinator",
        "review-waits": "coordinator:review_waits",
        "audit": "coordinator:audit",
        "merge-ready": "merging:merge_ready_",
        "sync": "merging:sync_",
        "conflicts": "lanes:conflicts",
        "notify": "notify:notify",
        "wait": "waits:wait",
        "live-window": "waits:live_window",
        "packet": "packet:packet",
        "recipe": "recipes:recipe",
        "memory": "memory:memory_",
        "regression-pack": "recipes:regression_pack",
    },
    "More for agents and reviewers": {
        "session": "session:session",
        "inbox": "inbox:inbox",
        "ready": "browse:ready",
        "claim": "status:claim_",
        "release": "status:release_",
        "check": "checks:check",
        "run": "checks:run",
        "scope": "lanes:scope",
        "record": "record:record",
        "checkpoint": "record:checkpoint",
        "route": "status:route",
        "set-status": "status:set_status",
        "lane": "lanes:lane",
        "pack": "pack:pack",
        "mcp": "serve:mcp",
        "hook": "hook:hook",
        "agent-guide": "guides:agent_guide",
        "contract": "guides:contract",
    },
    "More for operators": {
        "init": "setup:init",
        "worktree": "worktree:worktree",
        "demo": "demo:demo",
        "dashboard": "serve:dashboard",
        "report": "reports:report",
        "db": "db:db",
        "config": "config:config",
        "doctor": "setup:doctor",
    },
}
_PATHS = {name: path for group in COMMANDS.values() for name, path in group.items()}
_LONGEST_SUMMARY = 100  # A longer first sentence is cut.


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PATHS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _PATHS:
            return None
        # All that django.setup() does for us, without importing its mail and URL machinery.
        apps.populate(settings.INSTALLED_APPS)
        module, name = _PATHS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"cli.commands.{module}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _PATHS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(args[0], _PATHS, 1))
            ctx.fail(f"No such command {args[0]!r}.{guess}")
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands before the options, since a newcomer needs them first."""
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for users, names in COMMANDS.items():
            commands = {n: self.get_command(ctx, n) for n in names}
            with formatter.section(users):
                formatter.write_dl(
                    [
                        (name, command.get_short_help_str(_LONGEST_SUMMARY))
                        for name, command in commands.items()
                        if command
                    ]
                )


@click.group(
    cls=Root,
    params=global_options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="fairway %(version)s")
def fairway() -> None:
    """A control room for teams of coding agents in one git repository.

    In the evening, import a plan and start the crew. In the morning, catch up and land what is
    proven. To see that first, run `fairway demo` anywhere. The options at the end also work after
    a command.
    """


def run(args: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    return explained(
        lambda: fairway.main(args, "fairway", standalone_mode=False, obj=times.now()) or 0,
        as_json=_wants_json(args),
    )


def explained(work: Callable[[], int], *, as_json: bool) -> int:
    """Run `work`, print its warnings and errors, and return its exit status."""
    try:
        with warnings_on_stderr():
            return work()
    except click.UsageError as error:
        bare = isinstance(error, click.exceptions.NoArgsIsHelpError)
        if bare and not as_json:
            error.show()
            return 2
        message = "Missing command." if bare else error.format_message()
        path = error.ctx.command_path if error.ctx else "fairway"
        refusal, status = Refusal("usage", message, f"{path} --help"), 2
    except click.Abort:
        refusal, status = Refusal("interrupted", "Interrupted."), 130
    except (Refusal, DatabaseError, OSError) as error:
        refusal, status = as_refusal(error), 1
    except MemoryError:
        refusal, status = Refusal("out_of_memory", "There is not enough memory for this."), 1
    print_error(refusal, as_json=as_json)
    return status


def _wants_json(args: Sequence[str]) -> bool:
    """Look for `--json` in the raw words, since an error may come before click parses them."""
    words = [word.lower() for word in takewhile(lambda word: word != "--", args)]
    return "--json" in words or "--format=json" in words or ("--format", "json") in pairwise(words)


def all_commands() -> Iterator[tuple[str, click.Command]]:
    """Yield every group and command with its full name, in the order of the help."""

    def below(group: click.Group, prefix: str) -> Iterator[tuple[str, click.Command]]:
        context = click.Context(group)
        for name in group.list_commands(context):
            if command := group.get_command(context, name):
                yield prefix + name, command
            if isinstance(command, click.Group):
                yield from below(command, f"{prefix}{name} ")

    return below(fairway, "")
