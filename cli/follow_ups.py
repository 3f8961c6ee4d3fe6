"""Suggested commands, for a caller who reached the store with `-C`, `--config` or `--db`."""

import click

from tasks.core.errors import ShellCommand, suggest
from tasks.core.suggestions import Suggestion

# Keys of click's `meta`, which the global options fill.
FOLLOW_UP_FOLDER = "fairway.follow_up_folder"  # what `-C` must name, unless it is empty
FOLLOW_UP_OPTIONS = "fairway.follow_up_options"  # the words that choose the config and the store


def for_caller(said: object) -> str:
    """Return a suggested command as text, with what it needs to reach the caller's store.

    Anything else is returned as its plain text.
    """
    if isinstance(said, Suggestion):
        return said.lead + for_caller(said.to_paste)
    if isinstance(said, ShellCommand) and (context := click.get_current_context(silent=True)):
        meta = context.meta
        return said.text(meta.get(FOLLOW_UP_FOLDER, ""), meta.get(FOLLOW_UP_OPTIONS, []))
    return str(said)


def follow_up(*words: object, **options: object) -> str:
    """Return a suggested command as text for the caller. Such text is never stored."""
    return for_caller(suggest(*words, **options))
