"""What tests showed beyond a pass or a failure: of a change's tests, and of changes together."""

from django.db import models

from tasks.models.base import Entry, Fact, one_of

PASSED_REF = "refs/fairway/queue"  # what passed in the last run of the queue


class Comparison(Fact):
    """A check's run on a task's tree, compared with its runs on what the task began from."""

    event_kind = "tests.compared"
    searched = ()

    check_name = models.TextField()
    command_text = models.TextField()
    tree = models.TextField()
    base = models.TextField()
    findings = models.JSONField()  # by the name of a check of the verdict: its outcome and detail

    @property
    def sentence(self) -> str:
        found = "; ".join(
            f"{name}: {detail}" for name, (_, detail) in sorted(self.findings.items())
        )
        return f"compared {self.check_name} with {self.base[:12]}. {found}"


class QueueRun(Entry):
    event_kind = "queue.tested"

    main = models.TextField()  # the commit that the queue was merged onto
    commit = models.TextField(blank=True)  # what passed, if anything did
    main_failure = models.TextField(blank=True)
    flaky = models.JSONField(default=list)  # the checks that failed, and passed when run again


class Queued(models.TextChoices):
    UNTESTED = "untested", "Not tested"
    PASSED = "passed", "Passed"
    FAILED = "failed", "Failed"
    CONFLICT = "conflict", "Conflict"
    HELD = "held", "Held"


class QueueResult(Fact):
    """How one task fared in a run of the queue."""

    event_kind = "queue.result"
    searched = ()

    run = models.ForeignKey(QueueRun, models.PROTECT, related_name="+")
    state = models.CharField(max_length=16, choices=Queued)
    commit = models.TextField()  # the task's own
    base = models.TextField(blank=True)  # where its own change begins, if that is not on main
    tested = models.TextField(blank=True)  # the commit that merged it, after the others
    others = models.JSONField(default=dict)  # the head of each task that it was tested with
    culprits = models.JSONField(default=list)  # those of the others that it cannot pass with
    commands = models.JSONField(default=list)  # of the checks that passed
    reason = models.TextField(blank=True)
    files = models.JSONField(default=list)  # in which it conflicts
    log = models.TextField(blank=True)

    class Meta:
        indexes = (models.Index(fields=["commit"], name="queue_result_commit"),)
        constraints = (one_of("state", Queued),)

    @property
    def event_subject(self) -> str:
        return self.state

    @property
    def sentence(self) -> str:
        return f"tested it in the queue: {self.reason or 'it passed'}"


class StackBase(Fact):
    """A commit that Fairway gave a task to build on: main, with other tasks' passed changes."""

    event_kind = "task.stacked"
    searched = ()

    commit = models.TextField()
    tasks = models.JSONField(default=list)

    class Meta:
        indexes = (models.Index(fields=["commit"], name="stack_base_commit"),)

    @property
    def sentence(self) -> str:
        return f"gave it {self.commit[:12]} to build on, with {', '.join(self.tasks) or 'main'}"
