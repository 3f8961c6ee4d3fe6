"""Suggested commands, for a caller who reached the store with `-C`, `--config` or `--db`."""

import re
import shlex

import click

from tasks.errors import Refusal, suggest
from tasks.suggestions import Suggestion

_FOLDER = "fairway.follow_up_folder"
_OPTIONS = "fairway.follow_up_options"
# Where the program is first named: at the start, after a label, or after another command.
_PROGRAM = re.compile(r"(?:^ *|: |&& )(?=fairway )")
# Quoted arguments are matched only so that nothing inside them is.
_EACH_PROGRAM = re.compile(
    r"""'[^']*'|"[^"]*"|(?P<program>(?:^|&& )fairway)(?= )(?P<folder> -C (?:'[^']*'|\S)+)?"""
)


def use_folder(context: click.Context, folder: str) -> None:
    """From now on, suggestions name this folder. An empty one is not named."""
    context.meta[_FOLDER] = folder


def use_options(context: click.Context, options: list[str]) -> None:
    """From now on, suggestions repeat these, which choose the config and the store."""
    context.meta[_OPTIONS] = options


def for_caller(suggestion: str | Suggestion) -> str:
    """A suggested command as text, with what it needs to reach the caller's store."""
    text, context = str(suggestion), click.get_current_context(silent=True)
    if not context or not (program := _PROGRAM.search(text)):
        return text
    folder, options = context.meta.get(_FOLDER), context.meta.get(_OPTIONS, [])

    def completed(found: re.Match[str]) -> str:
        if not found["program"]:
            return found[0]
        place = ["-C", folder] if folder and not found["folder"] else []
        return " ".join([found[0], *map(shlex.quote, [*place, *options])])

    start = program.end()
    return text[:start] + _EACH_PROGRAM.sub(completed, text[start:])


def follow_up(*words: object, **options: object) -> str:
    """`suggest`, for text that is printed to the caller and never stored."""
    return for_caller(suggest(*words, **options))


def reword_for_caller(refusal: Refusal) -> None:
    """Apply `for_caller` to its hint, and to the commands that its message lists."""
    cause, *listed = refusal.message.split("\n")
    refusal.message = "\n".join([cause, *map(for_caller, listed)])
    refusal.shown = for_caller(refusal.shown)
