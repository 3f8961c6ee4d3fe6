"""Suggested commands, for a caller who reached the store with `-C`, `--config` or `--db`."""

import click

from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.core.suggestions import Suggestion

_FOLDER = "fairway.follow_up_folder"
_OPTIONS = "fairway.follow_up_options"


def use_folder(context: click.Context, folder: str) -> None:
    """Make later suggestions name this folder with `-C`, unless it is empty."""
    context.meta[_FOLDER] = folder


def use_options(context: click.Context, options: list[str]) -> None:
    """Make later suggestions repeat these options, which choose the config and the store."""
    context.meta[_OPTIONS] = options


def for_caller(said: object) -> str:
    """Return a suggested command as text, with what it needs to reach the caller's store.

    Anything else is returned as its plain text.
    """
    if isinstance(said, Suggestion):
        return said.lead + for_caller(said.to_paste)
    if isinstance(said, ShellCommand) and (context := click.get_current_context(silent=True)):
        return said.text(context.meta.get(_FOLDER, ""), context.meta.get(_OPTIONS, []))
    return str(said)


def follow_up(*words: object, **options: object) -> str:
    """Return a suggested command as text for the caller. Such text is never stored."""
    return for_caller(suggest(*words, **options))


def reword_for_caller(refusal: Refusal) -> None:
    """Apply `for_caller` to a refusal's hint, and to the commands that its message lists."""
    if refusal.listed:
        refusal.message = refusal.cause + "".join(map(for_caller, refusal.listed))
    refusal.shown = for_caller(refusal.shown)
