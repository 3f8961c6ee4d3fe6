"""Which command lines the warm server takes."""

import re

# The others run the user's programs, last, or are too rare to matter.
WARM = frozenset(
    {"add", "update", "list", "tree", "search", "show", "task-detail", "ready", "claim", "release"}
    | {"set-status", "record", "checkpoint", "route", "review", "merge-ready", "scope", "lane"}
    | {"ask", "answer", "inbox", "wait", "live-window", "session", "memory", "packet", "hook"}
    | {"catch-up", "audit", "coordinator", "review-waits", "report", "conflicts", "agent-guide"}
)
_LONG_RUNNING = {"--wait", "--send", "tick"}
# Such a path leads somewhere else in another process, as a shell's `<(…)` does.
_OWN_TO_THE_CALLER = re.compile("/dev/(?:fd|tty)|/proc/")
_TAKE_A_VALUE = {"--as", "--session", "-C", "--config", "--db"}


def runs_warm(args: list[str]) -> bool:
    words = iter(args)
    for word in words:
        if word in _TAKE_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            is_own = any(map(_OWN_TO_THE_CALLER.search, args))
            return word in WARM and not (_LONG_RUNNING & {*args} or is_own)
    return False
