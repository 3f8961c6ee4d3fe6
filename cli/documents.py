"""What the commands that render Markdown share: `--output PATH`, and options for their lists."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import click

from cli.options import LONG_TEXT, Function, force_option
from tasks.files import write_file
from tasks.store.files import destination, output_limit, refuse_unrelated, starts_like
from tasks.text import check_text

_OUTPUT, _FORCE = "fairway.output", "fairway.force"
# How every document starts, in this release and in earlier ones.
_START = (
    rb"<!-- ade:pack |# Regression Pack: "
    rb"|# (Bugfix|Context|Critical Flow|Recipe|Track Memory) Packet: "
)


class Document(Protocol):
    text: str


AnyDocument = TypeVar("AnyDocument", bound=Document)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[f"fairway.{option.name}"] = value


def output_option(function: Function) -> Function:
    return click.option(
        "--output",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        metavar="PATH",
        expose_value=False,
        callback=_remember,
        help="Write the Markdown to this file.",
    )(force_option(function, expose_value=False, callback=_remember))


def saved(document: AnyDocument) -> AnyDocument:
    """`document`, once its text is in the file that `--output` names, if it names one."""
    options = click.get_current_context().meta
    if path := options[_OUTPUT]:
        target = destination(path)
        if not options[_FORCE]:
            refuse_unrelated(path, "pack or packet", partial(starts_like, _START))
        write_file(target, document.text, output_limit(target))
    return document


def document_text(document: Document) -> str:
    """The text form of a command that has `output_option` and returns `saved(…)`."""
    path = click.get_current_context().meta[_OUTPUT]
    return f"Wrote {path}." if path else document.text


def texts_option(*flags: str, help: str, required: bool = False) -> Callable[[Function], Function]:
    """A list of sentences, given by repetition."""
    return click.option(
        *flags,
        multiple=True,
        type=LONG_TEXT,
        required=required,
        callback=lambda _context, _option, given: list(given),
        help=f"{help} Repeats.",
    )


def paths_option(*flags: str, help: str, required: bool = False) -> Callable[[Function], Function]:
    """A list of paths or systems, given by repetition. One such as `@scope/app` is not a file."""
    return click.option(
        *flags,
        multiple=True,
        required=required,
        metavar="PATH",
        callback=lambda _context, _option, given: [check_text(one, flags[0]) for one in given],
        help=f"{help} Repeats.",
    )
