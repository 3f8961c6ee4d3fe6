"""Running a suggested command as its reader would: as shown, with their words for a placeholder."""

import shlex
import subprocess
from itertools import groupby

from tasks.core.suggestions import Placeholder
from tests.support.cli import Cli

WORDS = dict.fromkeys(Placeholder, "My-own-words") | {
    Placeholder.WHEN: "3d",
    Placeholder.VERDICT: "approve",
    Placeholder.COMMAND: "true",
}


def shown(suggestion):
    """What text and pages show for one of a row's `commands`."""
    how = f" --reason '{Placeholder.HOW_TOLD}'" if suggestion["records_proof"] else ""
    return suggestion["command"] + how


def acting(row):
    """The commands of a row that do more than look."""
    return [shown(one) for one in row["commands"] if not one["looks"]]


def paste(command, **words):
    """Returns the exit status. Each placeholder is first seen to be refused by name."""
    filled = WORDS | {Placeholder[name.upper()]: value for name, value in words.items()}
    for is_joint, part in groupby(shlex.split(command), "&&".__eq__):
        if is_joint:
            continue
        program, *args = part
        if program == "git":
            status = subprocess.run([program, *args], capture_output=True).returncode
        else:
            assert program == "fairway"
            if left := [arg for arg in args if arg in filled]:
                assert left[0] in Cli().refused(*args)["message"]
            status = Cli().text(*(filled.get(arg, arg) for arg in args)).status
        if status:
            return status
    return 0


def standing(row):
    """What must differ for a row to have moved."""
    return tuple(
        row[name]
        for name in ("kind", "task_id", "id", "state", "action", "since", "text", "command")
    )
