"""Which of a check's runs on one commit is its result."""

from collections.abc import Sequence

from tasks.facts.structs import EvidenceRow
from tasks.models.facts import Result

# A run that GitHub skipped or cancelled says nothing about the commit.
NO_RESULT = (Result.SKIPPED, Result.BLOCKED)


def standing_run(runs: Sequence[EvidenceRow]) -> EvidenceRow:
    """Return the latest run that has a result or, if none has, the latest run."""
    return next((row for row in reversed(runs) if row.result not in NO_RESULT), runs[-1])
