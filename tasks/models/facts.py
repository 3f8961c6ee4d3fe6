"""Evidence, handoffs, reviews, checkpoints, recorded packets and the use of a recipe."""

from typing import Self

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Fact, one_of

# The artifact type of the evidence that marks a handback as superseded. No gate counts it.
SUPERSEDE_MARKER = "completion-handback-superseded"
# The label of the checkpoint that lets a task go on without one that was cancelled.
ORPHANED = "orphaned"
# The label of the checkpoint that allows a task more rounds.
ESCALATED = "escalated"
# The label of the checkpoint that says to which new branch `land` took a task's commit.
ON_A_BRANCH = "on_a_branch"


class Result(models.TextChoices):
    PASS = "pass"
    FAIL = "fail"
    PARTIAL = "partial"
    SKIPPED = "skipped"
    BLOCKED = "blocked"


class RanOn(models.TextChoices):
    """What a workflow on GitHub checks out, where that is not the pull request's own commit."""

    MERGE = "merge", "on the commit's merge with the pull request's base"
    BASE = "base", "on the pull request's base"


class Evidence(Fact):
    event_kind = "evidence.recorded"
    searched = ("command_text", "notes")

    command_text = models.TextField()
    result = models.CharField(max_length=16, choices=Result)
    observed = models.BooleanField(default=False)  # Fairway ran the command itself
    commit = models.TextField(blank=True)
    dirty = models.BooleanField(null=True)
    elsewhere = models.BooleanField(default=False)  # It was not run on the task's branch.
    check_name = models.CharField(max_length=NAME_LENGTH, blank=True)  # of a required check
    tree = models.TextField(blank=True)
    source = models.CharField(max_length=16, blank=True)  # `github`, if `sync` read it there
    # A RanOn. `commit` and `tree` then name the change that the run was for, and not its files.
    ran_on = models.CharField(max_length=16, blank=True)
    duration_seconds = models.FloatField(null=True)
    artifact = models.TextField(blank=True)
    artifact_type = models.TextField(blank=True)
    regression_pack = models.CharField(max_length=NAME_LENGTH, blank=True)
    notes = models.TextField(blank=True)
    retried_tests = models.TextField(blank=True)  # a few of those that passed only on a retry

    class Meta:
        indexes = (
            models.Index(
                fields=["created_at", "result", "observed", "artifact_type"], name="evidence_time"
            ),
        )
        constraints = (one_of("result", Result),)

    @property
    def event_subject(self) -> str:
        return self.result


class Retraction(Fact):
    event_kind = "evidence.retracted"
    searched = ("reason",)

    evidence = models.OneToOneField(Evidence, models.PROTECT, related_name="retraction")
    reason = models.TextField()

    @property
    def sentence(self) -> str:
        return f"retracted evidence {self.evidence_id}: {self.reason}"


class Purpose(models.TextChoices):
    """Why a handoff or notification exists, so that one role's rows are not mixed up."""

    PLAIN = "plain"
    REVIEW_REQUEST = "review_request"
    HANDBACK = "handback"
    WAKE = "wake"
    REVIEW_COMPLETE = "review_complete"


class Handoff(Fact):
    event_kind = "handoff.recorded"
    searched = ("payload",)

    to = models.CharField(max_length=NAME_LENGTH)
    purpose = models.CharField(max_length=16, choices=Purpose, default=Purpose.PLAIN)
    lifts_boundary = models.BooleanField(default=False)
    payload = models.TextField()

    class Meta:
        constraints = (one_of("purpose", Purpose),)

    @property
    def event_subject(self) -> str:
        return self.to


class Verdict(models.TextChoices):
    APPROVE = "approve"
    CHANGES = "changes"
    REJECT = "reject"


class Review(Fact):
    event_kind = "review.recorded"
    searched = ("reason",)

    reviewer = models.CharField(max_length=NAME_LENGTH)
    domain = models.CharField(max_length=NAME_LENGTH)
    verdict = models.CharField(max_length=16, choices=Verdict)
    commit = models.TextField(blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        indexes = (models.Index(fields=["created_at"], name="review_time"),)
        constraints = (one_of("verdict", Verdict),)

    @property
    def event_subject(self) -> str:
        return self.verdict


class CheckpointState(models.TextChoices):
    ACTIVE = "active"
    AWAITING_INPUT = "awaiting_input"
    DONE = "done"
    PARKED = "parked"
    ABANDONED = "abandoned"


class CheckpointKind(models.TextChoices):
    PROGRESS = "progress"
    LIVE_WINDOW = "live_window"
    WAIT = "wait"
    WAIT_ACK = "wait_ack"  # A matter was settled: the wait that it `closes`, or else its label.


class Checkpoint(Fact):
    event_kind = "checkpoint.recorded"
    searched = ("summary",)

    kind = models.CharField(max_length=16, choices=CheckpointKind, default=CheckpointKind.PROGRESS)
    state = models.CharField(max_length=16, choices=CheckpointState)
    owner = models.CharField(max_length=NAME_LENGTH, blank=True)
    target_close_by = models.DateTimeField(null=True)
    label = models.CharField(max_length=NAME_LENGTH, blank=True)  # a window's phase, a wait's kind
    closes = models.OneToOneField("self", models.PROTECT, null=True, related_name="closed_by")
    target = models.TextField(blank=True)
    next_action = models.TextField(blank=True)
    artifact = models.TextField(blank=True)
    summary = models.TextField()

    class Meta:
        indexes = (models.Index(fields=["label"], name="checkpoint_label"),)
        constraints = (one_of("kind", CheckpointKind), one_of("state", CheckpointState))

    @classmethod
    def put_on_a_branch(cls, task_id: str, *, head: str, branch: str, commit: str, by: str) -> Self:
        """Return the record that `land --branch` put a task's `head` on a branch, in `commit`."""
        return cls(
            task_id=task_id,
            kind=CheckpointKind.WAIT_ACK,
            state=CheckpointState.DONE,
            label=ON_A_BRANCH,
            owner=by,
            target=branch,
            artifact=head,
            summary=f"It was put on the branch {branch}, in {commit[:12]}.",
        )

    @property
    def event_subject(self) -> str:
        return self.kind


class RecordedPacket(Fact):
    """The boundary, rules and regression pack that a packet gave an agent."""

    event_kind = "packet.recorded"
    searched = ()

    owned = models.JSONField(default=list)
    must_not_touch = models.JSONField(default=list)
    regression_pack = models.CharField(max_length=NAME_LENGTH, blank=True)
    rules = models.JSONField(default=dict)  # the lists that it set, such as `stop_conditions`

    @property
    def sentence(self) -> str:
        limits = {
            "owns": ", ".join(self.owned),
            "must not touch": ", ".join(self.must_not_touch),
            "has the regression pack": self.regression_pack,
        }
        clauses = (f"it {verb} {names}" for verb, names in limits.items() if names)
        rules = (
            f"{name.replace('_', ' ')}: {', '.join(texts) or 'none'}"
            for name, texts in sorted(self.rules.items())
        )
        return "; ".join(["recorded a packet", *clauses, *rules])


class RecipeUse(Fact):
    """The recipe that a task was made from, as it then stood, with its fields filled in."""

    event_kind = "recipe.used"
    searched = ()

    name = models.CharField(max_length=NAME_LENGTH)
    body = models.JSONField()

    @property
    def event_subject(self) -> str:
        return self.name

    @property
    def sentence(self) -> str:
        return f"made it from the recipe {self.name}"
