"""The runs of the crew, and their steps. A step is one run of one agent on one thing."""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Entry, Fact

KILLED = "It was killed."  # the reason of an end that the next run recorded


class Ended(models.TextChoices):
    FINISHED = "finished"
    NEEDS_PERSON = "needs_person"
    BUDGET = "budget"
    MAX_STEPS = "max_steps"
    UNTIL = "until"
    INTERRUPTED = "interrupted"
    FAILED = "failed"


class StepKind(models.TextChoices):
    """What `next` would call the step."""

    MESSAGE = "message", "answer"
    REVIEW = "review", "review"
    REVISE = "revise", "revise"
    CONTINUE = "continue", "continue"
    START = "start", "start"


BUILDING = (StepKind.START, StepKind.CONTINUE, StepKind.REVISE)


class StepOutcome(models.TextChoices):
    """What the facts show that a step did."""

    SUBMITTED = "submitted"
    REVIEWED = "reviewed"
    ASKED = "asked"
    ANSWERED = "answered"
    BLOCKED = "blocked"
    NOTHING = "nothing"


class StepEnding(models.TextChoices):
    """How a step's agent stopped."""

    EXITED = "exited", "ended"
    CRASHED = "crashed", "crashed"
    TIMED_OUT = "timed_out", "ran out of time"
    SILENT = "silent", "went silent"
    CAPPED = "capped", "reached its cap"
    NOT_STARTED = "not_started", "could not be started"
    LIMITED = "limited", "met a usage limit"
    UNUSABLE = "unusable", "could not work"
    INTERRUPTED = "interrupted", "was interrupted"


class CrewRun(Entry):
    event_kind = "crew.started"

    clone = models.TextField()
    process = models.TextField()  # as `process_name` gives it
    main = models.TextField()  # the main branch's commit
    agents = models.JSONField()  # each with its name, client and spare client
    domains = models.JSONField(null=True)  # those that it reviews in; null for any
    budget_usd = models.FloatField()
    max_tokens = models.BigIntegerField()
    until = models.DateTimeField(null=True)


class CrewEnd(Entry):
    event_kind = "crew.ended"

    run = models.OneToOneField(CrewRun, models.PROTECT, related_name="end")
    ended = models.CharField(max_length=16, choices=Ended)
    reason = models.TextField()
    main_moved = models.BooleanField()

    @property
    def event_subject(self) -> str:
        return self.ended


class ClientPause(Entry):
    event_kind = "crew.paused"

    run = models.ForeignKey(CrewRun, models.PROTECT, related_name="+")
    client = models.TextField()
    until = models.DateTimeField(null=True)  # null for the rest of the run
    reason = models.TextField()


class StepStart(Entry):
    event_kind = "step.started"

    task = models.ForeignKey("tasks.Task", models.PROTECT, related_name="+")
    run = models.ForeignKey(CrewRun, models.PROTECT, related_name="+")
    kind = models.CharField(max_length=16, choices=StepKind)
    agent = models.TextField()
    client = models.TextField()
    session = models.CharField(max_length=NAME_LENGTH)
    conversation = models.CharField(max_length=NAME_LENGTH)  # the digest of its secret
    worktree = models.TextField()  # its folder's name
    log = models.TextField()  # its file's name
    head = models.TextField(blank=True)  # of the task's branch, for a step that must not move it

    @property
    def event_subject(self) -> str:
        return self.kind


class Step(Fact):
    """A step that is over. A figure that the client did not report is null."""

    event_kind = "step.ended"
    searched = ()

    start = models.OneToOneField(StepStart, models.PROTECT, related_name="end")
    outcome = models.CharField(max_length=16, choices=StepOutcome)
    ending = models.CharField(max_length=16, choices=StepEnding)
    detail = models.TextField(blank=True)  # in Fairway's words, never the client's
    saved = models.TextField(blank=True)  # a commit of what it left uncommitted
    model = models.TextField(blank=True)
    input_tokens = models.BigIntegerField(null=True)  # without the cached ones
    cached_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cost_usd = models.FloatField(null=True)
    refused = models.JSONField(default=list)  # the tool of each permission that it was refused
    resets_at = models.DateTimeField(null=True)  # of a usage limit, if the client said

    @property
    def event_subject(self) -> str:
        return self.outcome


class CrewEscalation(Fact):
    """The crew has given up on a task, until the coordinator lets it go on."""

    event_kind = "crew.escalated"
    searched = ("reason",)

    reason = models.TextField()

    @property
    def sentence(self) -> str:
        return f"escalated it: {self.reason}"
