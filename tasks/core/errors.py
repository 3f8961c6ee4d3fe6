"""How Fairway says no, warns, and suggests the next command."""

import logging
import os
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

logger = logging.getLogger("fairway")
# The variable that names the program for commands that are shown, where `fairway` would not do.
PROGRAM_VARIABLE = "FAIRWAY_PROGRAM"


class Refusal(Exception):
    """An error after which nothing has changed: its cause, and a command to run next (`hint`).

    `listed` continues the message, in pieces, so that the commands among them keep their words.
    """

    def __init__(
        self,
        code: str,
        message: str,
        hint: str = "",
        *,
        shown: object = "",
        listed: Sequence[object] = (),
    ) -> None:
        self.code, self.cause, self.listed = code, message, listed
        self.message = message + "".join(map(str, listed))
        self.hint = hint
        self.shown = shown or hint  # the hint as people see it, which may have a label
        super().__init__(self.message)


def io_failure(error: OSError) -> Refusal:
    where = f": {error.filename}" if error.filename else ""
    return Refusal("io_error", f"{error.strerror or error}{where}.")


def validation_cause(error: Exception) -> str:
    """Return the error's text, led by the key if msgspec names one: `roles[0].name: Expected…`."""
    return re.sub(r"(?s)(.*) - at `\$\.(.*)`", r"\2: \1", str(error)).rstrip(".")


def warn(message: str) -> None:
    logger.warning("%s", message)


class Unquoted(str):
    """A word of a command that is already written for the shell, such as `>`."""


class ShellCommand(str):
    """A command to paste, which keeps its words: `ShellCommand(["git", "fetch"], suggest("sync"))`.

    The steps are joined with `&&`. Each is a list of words, another command, or text that is left
    as it is. A field that holds a command is a `str`, and msgspec needs `enc_hook=str` for it.
    """

    steps: list[Sequence[str]]

    def __new__(cls, *parts: Sequence[str]) -> Self:
        steps: list[Sequence[str]] = []
        for part in parts:
            if isinstance(part, ShellCommand):
                steps += part.steps
            else:
                steps.append([Unquoted(part)] if isinstance(part, str) else part)
        command = super().__new__(cls, _text(steps))
        command.steps = steps
        return command

    def plus(self, *words: str) -> "ShellCommand":
        """Return the command with more words at its end."""
        return ShellCommand(*self.steps[:-1], [*self.steps[-1], *words])

    def text(self, folder: str = "", options: Sequence[str] = ()) -> str:
        """Return the text to show, where each `fairway` has `options`, and `-C` if it had none."""
        program = shown_program()
        return _text([_as_shown(step, program, folder, options) for step in self.steps])


def shown_program() -> str:
    """Return what runs Fairway in the reader's shell."""
    return os.environ.get(PROGRAM_VARIABLE) or "fairway"


def suggest(*words: object, folder: object = "", **options: object) -> ShellCommand:
    """Return a `fairway` command: `suggest("claim", "T-1", take_over=True, reason="Gone")`.

    `folder` is where it must run. Options that are empty or None are left out.
    """
    argv = ["fairway", *(["-C", str(folder)] if folder else []), *map(str, words)]
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            argv.append(flag)
        elif value:
            argv += [flag, str(value)]
    return ShellCommand(argv)


def _as_shown(
    words: Sequence[str], program: str, folder: str, options: Sequence[str]
) -> Sequence[str]:
    match words:
        case ["fairway", "-C", own, *rest]:
            return [program, "-C", own, *options, *rest]
        case ["fairway", *rest]:
            return [program, *(["-C", folder] if folder else []), *options, *rest]
    return words


def _text(steps: list[Sequence[str]]) -> str:
    return " && ".join([" ".join(map(_quoted, words)) for words in steps])


@lru_cache(maxsize=4096, typed=True)  # A plan has thousands of commands, of much the same words.
def _quoted(word: str) -> str:
    return word if isinstance(word, Unquoted) else shlex.quote(word)
