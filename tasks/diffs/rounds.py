"""Rounds: each commit that a task has put up for review, in order."""

from datetime import datetime
from typing import NamedTuple

from tasks.facts.structs import ReviewRow
from tasks.git import same_commit
from tasks.models import FieldChange, Submission, Task


class Round(NamedTuple):
    number: int
    commit: str
    at: datetime
    actor: str = ""
    summary: str = ""

    def has(self, review: ReviewRow) -> bool:
        return same_commit(review.commit, self.commit)


def rounds_of(task: Task) -> list[Round]:
    """`submit` leaves a submission, and `route review` only sets the commit. Two queries."""
    edits = FieldChange.objects.filter(task=task, field="commit")
    submissions = Submission.objects.filter(task=task)
    facts = [(one.id, one.new, one.created_at, one.actor, "") for one in edits]
    facts += [(one.id, one.commit, one.created_at, one.actor, one.summary) for one in submissions]
    rounds: list[Round] = []
    for _id, commit, at, actor, summary in sorted(fact for fact in facts if fact[1]):
        if rounds and same_commit(rounds[-1].commit, commit):
            rounds[-1] = rounds[-1]._replace(summary=summary or rounds[-1].summary)
        else:
            rounds.append(Round(len(rounds) + 1, commit, at, actor, summary))
    # An import gives a task its commit with no edit.
    return rounds or ([Round(1, task.commit, task.created_at)] if task.commit else [])


def round_with(commit: str, rounds: list[Round]) -> Round | None:
    return next((one for one in reversed(rounds) if same_commit(one.commit, commit)), None)
