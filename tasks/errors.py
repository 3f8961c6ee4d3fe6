"""How Fairway says no, warns, and suggests the next command."""

import logging
import shlex

logger = logging.getLogger("fairway")


class Refusal(Exception):
    """Nothing was changed. The message names the cause; the hint is the next command."""

    def __init__(self, code: str, message: str, hint: str = "", *, shown: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.shown = shown or hint  # the hint as people see it, which may have a label


def io_failure(error: OSError) -> Refusal:
    where = f": {error.filename}" if error.filename else ""
    return Refusal("io_error", f"{error.strerror or error}{where}.")


def warn(message: str) -> None:
    logger.warning("%s", message)


def suggest(*words: object, **options: object) -> str:
    """A command that can be pasted: `suggest("claim", "T-1", take_over=True, reason="Gone")`.

    Options that are empty or None are left out.
    """
    argv = ["fairway", *map(str, words)]
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            argv.append(flag)
        elif value:
            argv += [flag, str(value)]
    return shlex.join(argv)
