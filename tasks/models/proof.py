"""The facts that a verdict rests on, besides evidence and reviews."""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Fact, one_of
from tasks.models.facts import Review


class Holding(Fact):
    """A claim, and where its work began. Its event has the session and the worktree."""

    event_kind = "task.claimed"
    searched = ()

    owner = models.CharField(max_length=NAME_LENGTH)
    branch = models.TextField(blank=True)
    commit = models.TextField(blank=True)  # The task's own work starts after this commit.
    clone = models.CharField(max_length=NAME_LENGTH, blank=True)
    worktree = models.TextField(blank=True)  # git's name for it; empty for the main checkout
    # The claim before this one, if its holder left without committing.
    clears = models.OneToOneField("self", models.PROTECT, null=True, related_name="+")

    @property
    def event_subject(self) -> str:
        return self.owner

    @property
    def sentence(self) -> str:
        since = f", from {self.commit[:12]}" if self.commit else ""
        return f"claimed it for {self.owner}{since}"


class Carry(Fact):
    """Git showed that a commit is the same change as the one that a review approved."""

    event_kind = "review.carried"
    searched = ()

    review = models.ForeignKey(Review, models.PROTECT, related_name="+")
    commit = models.TextField()

    @property
    def sentence(self) -> str:
        return f"found that approval {self.review_id} holds for {self.commit[:12]}: the same change"


class LandingMethod(models.TextChoices):
    MERGE = "merge", "a merge"
    FAST_FORWARD = "fast-forward", "a fast-forward"
    REBASE = "rebase", "a rebase"
    SQUASH = "squash", "a squash"
    DIRECT = "direct", "being committed there"
    REPORTED = "reported", "somebody's word"  # Git does not show the change in that commit.


class Landing(Fact):
    """A change reached the main branch. It keeps what would be lost with the task's branch."""

    event_kind = "task.landed"
    searched = ()

    commit = models.TextField()  # on the main branch
    how = models.CharField(max_length=16, choices=LandingMethod)
    head = models.TextField(blank=True)  # the task's own last commit
    tree = models.TextField(blank=True)
    base = models.TextField(blank=True)  # what `files` are measured from
    files = models.JSONField(default=list)
    submodules = models.JSONField(default=list)

    class Meta:
        constraints = (one_of("how", LandingMethod),)

    @property
    def event_subject(self) -> str:
        return self.how

    @property
    def sentence(self) -> str:
        return f"recorded that it landed in {self.commit[:12]}, by {LandingMethod(self.how).label}"


class Reverted(models.TextChoices):
    REVERTED = "reverted", "Reverted"
    UNDONE = "undone", "Revert undone"
    ACCEPTED = "accepted", "Revert accepted"
    REOPENED = "reopened", "Reopened after a revert"


GONE = (Reverted.REVERTED, Reverted.ACCEPTED)


def revert_words(commit: str, reason: str, is_partial: bool) -> str:
    """Return how a change left main, in words that continue "It was"."""
    where = f"in {commit[:12]}" if commit else "by a reset"
    return f"{'partly ' if is_partial else ''}reverted {where}: {reason}".rstrip(".: ")


class Revert(Fact):
    """A landed change left the main branch, or what became of that. The latest one stands."""

    event_kind = "task.reverted"
    searched = ()

    state = models.CharField(max_length=16, choices=Reverted, default=Reverted.REVERTED)
    commit = models.TextField(blank=True)  # the one that reverted it; empty for a reset
    reason = models.TextField(blank=True)  # that commit's message
    commits = models.JSONField(default=list)  # the task's that are gone, oldest first
    is_partial = models.BooleanField(default=False)
    clone = models.CharField(max_length=NAME_LENGTH, blank=True)  # the one that saw a reset

    class Meta:
        constraints = (one_of("state", Reverted),)

    @property
    def event_subject(self) -> str:
        return self.state

    @property
    def is_gone(self) -> bool:
        """Return whether main lacks the change, and nobody is making it again."""
        return self.state in GONE

    @property
    def words(self) -> str:
        return revert_words(self.commit, self.reason, self.is_partial)

    @property
    def sentence(self) -> str:
        return {
            Reverted.REVERTED: f"found that it was {self.words}",
            Reverted.UNDONE: "found that its reverted change is back",
            Reverted.ACCEPTED: "accepted that its reverted change is gone",
            Reverted.REOPENED: "reopened it, to make its reverted change again",
        }[Reverted(self.state)]

    def followed_by(self, state: Reverted) -> "Revert":
        """Return the next fact about the same revert, which is not stored yet."""
        same = ("task_id", "commit", "reason", "commits", "is_partial", "clone")
        return Revert(state=state, **{name: getattr(self, name) for name in same})


class Merging(models.TextChoices):
    CLEAN = "clean", "it is not on main, and has no known conflict"
    CONFLICT = "conflict", "it conflicts with main"
    LANDED = "landed", "it is on main, and not closed"
    UNMERGED = "unmerged", "it was closed, and is not on main"


class MergeState(Fact):
    """A task's verdict as it was last worked out, for the plan. The latest one stands."""

    event_kind = "task.merge_state"
    searched = ()
    # Two are the same if these are.
    COMPARED = ("state", "commit", "base", "files", "checks", "passed", "builds_on", "change")

    state = models.CharField(max_length=16, choices=Merging)
    commit = models.TextField(blank=True)  # the task's own
    base = models.TextField(blank=True)  # the branch that it conflicts with
    files = models.JSONField(default=list)  # in which it conflicts
    checks = models.JSONField(default=list)  # the result of each gate that did not pass
    overridable = models.BooleanField(default=False)  # An override would get past those.
    passed = models.BooleanField(default=False)  # the queue, and no gate keeps it out of that
    builds_on = models.JSONField(default=list)  # the unfinished tasks that it rests on
    change = models.JSONField(null=True)  # a `ChangeOutline`; null if git showed no change

    class Meta:
        indexes = (
            models.Index(fields=["state"], name="merge_state"),
            models.Index(fields=["task"], condition=models.Q(passed=True), name="merge_passed"),
        )
        constraints = (one_of("state", Merging),)

    @property
    def event_subject(self) -> str:
        return self.state

    @property
    def sentence(self) -> str:
        unmet = dict.fromkeys(check["name"] for check in self.checks if not check["ok"])
        named = ", ".join([*self.files[:5], *unmet])
        found = Merging(self.state).label
        if self.state == Merging.CLEAN:
            found = "a gate refuses it" if unmet else "no gate refuses it"
        return f"found that {found}" + (f" ({named})" if named else "")


class Closure(Fact):
    """A task was closed by hand, or with gates that did not pass."""

    event_kind = "task.closed"
    searched = ()

    by_hand = models.BooleanField(default=False)
    warnings = models.JSONField(default=list)  # the result of each of those gates

    @property
    def event_subject(self) -> str:
        return "by_hand" if self.by_hand else "with_warnings"

    @property
    def sentence(self) -> str:
        if self.by_hand:
            return "closed it by hand, with nothing proven"
        names = dict.fromkeys(result["name"] for result in self.warnings)
        return f"closed it without a pass of {', '.join(names)}"


class Override(Fact):
    event_kind = "task.overridden"
    searched = ("reason",)

    reason = models.TextField()
    checks = models.JSONField(default=list)  # the names of those that would have refused

    @property
    def sentence(self) -> str:
        return f"overrode its verdict: {self.reason}"
