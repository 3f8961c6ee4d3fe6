"""Suggested commands, for a caller who reached the workspace from outside it with `-C`."""

import re
import shlex

import click

from tasks.errors import Refusal, suggest
from tasks.suggestions import Suggestion

_FOLDER = "fairway.follow_up_folder"
# The program's name: at the start, after a label, or after another command.
_PROGRAM = re.compile(r"(?:^ *|: |&& )fairway ")


def use_folder(context: click.Context, folder: str) -> None:
    """From now on, suggestions name this folder. An empty one is not named."""
    context.meta[_FOLDER] = folder


def for_caller(suggestion: str | Suggestion) -> str:
    """A suggested command as text, with `-C` if it would not find the workspace without."""
    text, context = str(suggestion), click.get_current_context(silent=True)
    folder = context.meta.get(_FOLDER) if context else ""
    program = _PROGRAM.search(text)
    if not (folder and program):
        return text
    start, arguments = text[: program.end()], text[program.end() :]
    return text if arguments.startswith("-C ") else f"{start}-C {shlex.quote(folder)} {arguments}"


def follow_up(*words: object, **options: object) -> str:
    """`suggest`, for text that is printed to the caller and never stored."""
    return for_caller(suggest(*words, **options))


def reword_for_caller(refusal: Refusal) -> None:
    """Apply `for_caller` to its hint, and to the commands that its message lists."""
    cause, *listed = refusal.message.split("\n")
    refusal.message = "\n".join([cause, *map(for_caller, listed)])
    refusal.shown = for_caller(refusal.shown)
