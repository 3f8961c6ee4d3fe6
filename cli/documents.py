"""What the commands that render Markdown share: `--output PATH`, and options for their lists."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

import click

from cli.options import LONG_TEXT, Function
from tasks.files import write_file
from tasks.store.files import destination
from tasks.text import check_text

_OUTPUT = "fairway.output"


class Document(Protocol):
    text: str


AnyDocument = TypeVar("AnyDocument", bound=Document)


def _remember(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    context.meta[_OUTPUT] = path


output_option = click.option(
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="PATH",
    expose_value=False,
    callback=_remember,
    help="Write the Markdown to this file.",
)


def saved(document: AnyDocument) -> AnyDocument:
    """`document`, once its text is in the file that `--output` names, if it names one."""
    if path := click.get_current_context().meta[_OUTPUT]:
        write_file(destination(path), document.text)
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
