"""Checking the whole set-up."""

from msgspec import Struct

from cli.command import command
from cli.doctor import examine
from cli.global_options import chosen_workspace
from cli.output import checklist
from tasks.outcomes import Check, Outcome


class Diagnosis(Struct):
    ok: bool
    checks: list[Check]


def _text(found: Diagnosis) -> str:
    heading = "Something is wrong."
    if found.ok:
        warned = any(check.outcome == Outcome.WARN for check in found.checks)
        heading = "Everything works, with warnings." if warned else "All is well."
    return checklist(heading, found.checks)


@command(
    "doctor",
    schema="doctor",
    text=_text,
    exit_status=lambda found: not found.ok,
    store=False,
    example="fairway doctor",
)
def doctor() -> Diagnosis:
    """Check the config, store, git, targets and notifiers."""
    checks = list(examine(chosen_workspace()))
    return Diagnosis(all(check.ok for check in checks), checks)
