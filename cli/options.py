"""Kinds of input, the options that several commands share, and `--output` for Markdown."""

import os
import sys
from collections.abc import Callable
from datetime import timedelta
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import click

from cli.global_options import given, remember
from recipes.models.packs import Level
from tasks.core.files import read_file, read_stream, typed_path, write_file
from tasks.core.patterns import from_the_root, split_entries
from tasks.core.structs import DEFAULT_LIMIT
from tasks.core.text import check_text
from tasks.core.times import parse_duration, parse_time
from tasks.store.destinations import destination, output_limit, refuse_unrelated, starts_like
from tasks.workspace.current import current_workspace

Function = TypeVar("Function", bound=Callable[..., Any])


class FactId(click.IntRange):
    """A fact's id, also if it is written as `#863`."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number: Any = str(value).removeprefix("#")
        return super().convert(number, param, ctx)


FACT_ID = FactId(1, 2**63 - 1)


class Parsed(click.ParamType[Any]):
    """Input that a function reads, raising ValueError if it cannot."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self.parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


class LongText(click.ParamType[Any]):
    """Text, or `@path` for a file, `@-` for standard input and `@@` for a literal `@`."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value == "@-":
            if ctx and ctx.meta.setdefault("fairway.stdin", mark := object()) is not mark:
                self.fail("Standard input can be read only once.", param, ctx)
            value = read_stream(sys.stdin.buffer, "Standard input")
        elif value.startswith("@@"):
            value = value[1:]
        elif value.startswith("@"):
            value = read_file(typed_path(value[1:]))
        return check_text(value, param.opts[0] if param else self.name)


LONG_TEXT = LongText()
TIME = Parsed("time", parse_time)
DURATION = Parsed("duration", parse_duration)


class OneOf(click.Choice[Enum]):
    """Any of an enum's values, in any letter case and with dashes or underscores."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        typed = str(choice).lower().replace("-", "_")
        known = (str(value) for value in self.choices if str(value).replace("-", "_") == typed)
        return next(known, typed)


def names_option(*flags: str, help: str, metavar: str = "NAMES") -> Callable[[Function], Function]:
    """Declare a list of names, given with commas or by repetition."""

    def split(_context: click.Context, _option: click.Parameter, typed: list[str]) -> list[str]:
        return [name.strip() for value in typed for name in value.split(",") if name.strip()]

    return click.option(*flags, multiple=True, metavar=metavar, callback=split, help=help)


def text_option(*flags: str, help: str, required: bool = False) -> Callable[[Function], Function]:
    """Declare long text, which is empty when it is left out."""
    settings: dict[str, Any] = {"required": True} if required else {"default": ""}
    return click.option(*flags, type=LONG_TEXT, help=help, **settings)


def texts_option(*flags: str, help: str, required: bool = False) -> Callable[[Function], Function]:
    """Declare a list of sentences, given by repetition."""
    return click.option(
        *flags,
        multiple=True,
        type=LONG_TEXT,
        required=required,
        callback=lambda _context, _option, texts: list(texts),
        help=f"{help} Repeats.",
    )


def split_paths(_context: click.Context, _option: click.Parameter, typed: list[str]) -> list[str]:
    """Return the entries, split at commas, except where a file or folder has that very name."""

    def is_one(text: str) -> bool:
        path = from_the_root(text)
        return "," not in text or os.path.lexists(current_workspace().worktree / path)

    return [entry for text in typed for entry in ([text] if is_one(text) else split_entries(text))]


def paths_option(*flags: str, help: str, required: bool = False) -> Callable[[Function], Function]:
    """Declare a repeated path or system. A leading `@`, as in `@scope/app`, reads no file."""
    return click.option(
        *flags,
        multiple=True,
        required=required,
        metavar="PATH",
        callback=lambda context, option, paths: split_paths(
            context, option, [check_text(path, flags[0]) for path in paths]
        ),
        help=f"{help} Repeats.",
    )


def together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Join several options into one decorator, which shows them in the order given."""

    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


task_argument = click.argument("task_id", metavar="ID")
task_option = click.option("--task", "task_id", default="", metavar="ID", help="Only this task.")
any_limit_option = partial(
    click.option, "--limit", type=click.IntRange(0, 2**31), metavar="N", show_default=True
)
limit_option = any_limit_option(default=DEFAULT_LIMIT, help="Rows to show; 0 for all.")
listen_option = click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to listen; port 0 takes a free one (default: the config's, or 127.0.0.1:7878).",
)
timeout_option = click.option(
    "--timeout", type=DURATION, help="With --wait: give up after this long."
)
level_option = click.option(
    "--level",
    type=OneOf(Level),
    default="standard",
    show_default=True,
    help="Up to 800, 2,800 or 8,000 tokens a pack.",
)


def force_option(function: Function, **settings: Any) -> Function:
    help = "Replace a file that is not an earlier output."
    return click.option("--force", is_flag=True, help=help, **settings)(function)


def how_long(wait: bool, timeout: timedelta | None) -> timedelta | None:
    """Return how long --wait and --timeout say to wait, or None for not at all."""
    if timeout is not None and not wait:
        raise click.UsageError("--timeout goes with --wait.")
    return timedelta.max if wait and timeout is None else timeout


def check_interval(every: timedelta) -> None:
    if not every:
        raise click.UsageError("--every must be longer than zero.")


# How every document starts, in this release and in earlier ones.
_DOCUMENT_START = (
    rb"<!-- ade:pack |# Regression Pack: "
    rb"|# (Bugfix|Context|Critical Flow|Recipe|Track Memory) Packet: "
)


class Document(Protocol):
    text: str


AnyDocument = TypeVar("AnyDocument", bound=Document)


def output_option(function: Function) -> Function:
    return click.option(
        "--output",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        metavar="PATH",
        expose_value=False,
        callback=remember,
        help="Write the Markdown to this file.",
    )(force_option(function, expose_value=False, callback=remember))


def saved(document: AnyDocument) -> AnyDocument:
    """Write the document to the file that `--output` names, if any, and return it."""
    if given("output"):
        target = destination(path := Path(given("output")))
        if not given("force"):
            refuse_unrelated(path, "pack or packet", partial(starts_like, _DOCUMENT_START))
        write_file(target, document.text, output_limit(target))
    return document


def document_text(document: Document) -> str:
    """Return the text form of a command that has `output_option` and returns `saved(…)`."""
    path = given("output")
    return f"Wrote {path}." if path else document.text
