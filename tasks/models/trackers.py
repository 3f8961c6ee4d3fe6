"""What `sync` read from Linear and GitHub. Of each subject's rows, the latest stands."""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Entry, Fact, one_of
from tasks.models.facts import Review


class Service(models.TextChoices):
    LINEAR = "linear", "Linear"
    GITHUB = "github", "GitHub"


class TrackerState(Entry):
    """Reading a tracker began to fail, or works again."""

    event_kind = "tracker.state"

    service = models.CharField(max_length=16, choices=Service)
    failure = models.TextField(blank=True)

    class Meta:
        constraints = (one_of("service", Service),)

    @property
    def event_subject(self) -> str:
        return self.service


class IssueVersion(Entry):
    """An issue in Linear. A lane may be linked to one that no task stands for."""

    event_kind = "issue.read"

    # As it was first read. Linear gives an issue another when it moves to another team.
    identifier = models.CharField(max_length=NAME_LENGTH, db_index=True)
    linear_id = models.TextField()
    content = models.JSONField()  # an Issue of tasks/records/trackers.py

    @property
    def event_subject(self) -> str:
        return self.identifier


class IssueLink(Fact):
    """A task was compared with a version of its issue."""

    event_kind = "issue.linked"
    searched = ()

    version = models.ForeignKey(IssueVersion, models.PROTECT, related_name="+")
    state = models.TextField()  # in the team's own words
    is_cancelled = models.BooleanField()
    is_held_back = models.BooleanField(default=False)  # It is for agents, but not in this state.
    is_imported = models.BooleanField()  # The task was made from the issue.
    # The task's fields as Linear would have them. One that differs from this was edited here.
    given = models.JSONField()

    @property
    def sentence(self) -> str:
        return f"read its issue in Linear, which is {self.state}"


class PullState(models.TextChoices):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


class PullRequest(Fact):
    """A task's pull request. Its checks, reviews and comments are facts of the usual kinds."""

    event_kind = "pull_request.read"
    searched = ()

    number = models.PositiveIntegerField()
    url = models.TextField()
    state = models.CharField(max_length=16, choices=PullState)
    head = models.TextField()
    base = models.TextField()  # the branch that it is for
    merge_commit = models.TextField(blank=True)
    running = models.JSONField(default=list)  # the names of the checks that have no result yet
    unreported = models.JSONField(default=list)  # the required ones that GitHub never started
    # By GitHub's id for each review and comment, the fact that it became. Null if it became none.
    recorded = models.JSONField(default=dict)
    unresolved = models.JSONField(default=list)  # the ids of those findings that are open

    class Meta:
        constraints = (one_of("state", PullState),)

    @property
    def event_subject(self) -> str:
        return self.state

    @property
    def sentence(self) -> str:
        return f"read its pull request #{self.number}, which is {self.state} at {self.head[:12]}"


class Dismissal(Fact):
    event_kind = "review.dismissed"
    searched = ()

    review = models.OneToOneField(Review, models.PROTECT, related_name="dismissal")

    @property
    def sentence(self) -> str:
        return f"found that review {self.review_id} was dismissed on GitHub"
