"""What the checks of one verdict share."""

from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q

from tasks.actors import Actor
from tasks.config import CANCELLED
from tasks.contract.holders import Holders, holders_of
from tasks.contract.selectors import Loosening, loosenings
from tasks.facts.selectors import counted_evidence, reviews_of
from tasks.facts.structs import EvidenceRow, ReviewRow
from tasks.gates import Check, Outcome
from tasks.lanes.changes import Changes
from tasks.models import Event, FieldChange, StatusChange, Task
from tasks.models.task import IMPORTED
from tasks.verdict.sight import Sight, unasked
from tasks.workspace import current_config, current_workspace


@dataclass
class Case:
    task: Task
    sight: Sight = field(default_factory=unasked)
    strict: bool = field(default_factory=lambda: current_config().gates.strict)
    closer: Actor | None = None  # who is closing the task, if anybody is

    def finding(self, name: str, detail: str, command: str = "", *, looks: bool = False) -> Check:
        """It refuses with `strict`, and otherwise only warns."""
        outcome = Outcome.FAIL if self.strict else Outcome.WARN
        return Check(name, not self.strict, detail, command, outcome, looks)

    def unknown(self, name: str, detail: str, command: str = "", *, looks: bool = False) -> Check:
        return Check(name, not self.strict, detail, command, Outcome.UNKNOWN, looks)

    def unseen(self, name: str) -> Check:
        """For a check that needs the task's change, when that is not known."""
        problem = self.sight.problem
        if not current_workspace().git_dir or (problem and problem.code == "no_git"):
            return self.unknown(name, "there is no repository here")
        if problem:
            return self.unknown(name, problem.message.rstrip("."), problem.hint)
        return self.unknown(name, "it has no branch, so Fairway cannot tell what it changed")

    @property
    def changes(self) -> Changes | None:
        return self.sight.work.changes if self.sight.work else None

    @property
    def commit(self) -> str:
        return self.sight.head or self.task.commit

    @cached_property
    def holders(self) -> Holders:
        return holders_of(self.task)

    @cached_property
    def loosenings(self) -> list[Loosening]:
        return loosenings(self.task, self.holders)

    @cached_property
    def evidence(self) -> list[EvidenceRow]:
        return counted_evidence(self.task)

    @cached_property
    def reviews(self) -> list[ReviewRow]:
        return reviews_of([self.task.id])

    @property
    def is_empty(self) -> bool:
        """Whether it is known to change nothing."""
        if self.changes:
            return not self.changes.committed
        problem = self.sight.problem
        return not self.task.branch and not (problem and problem.code != "no_git")

    @cached_property
    def rests_on_children(self) -> bool:
        """A parent with no change of its own.

        An agent cannot make one by adopting a task, or by importing one that is done already.
        """
        if not self.is_empty:
            return False
        children = Task.objects.filter(parent=self.task).exclude(status=CANCELLED)
        adoptions = FieldChange.objects.filter(task__in=children, field="parent", new=self.task.id)
        imports = StatusChange.objects.filter(task__in=children, reason=IMPORTED)
        ids = [*adoptions.values_list("id", flat=True), *imports.values_list("id", flat=True)]
        by_agents = Event.objects.filter(
            Q(id__in=self.holders.authors_among(ids)) | (Q(id__in=ids) & ~Q(worktree=""))
        )
        return children.exclude(id__in=by_agents.values("task")).exists()

    @property
    def needs_no_change(self) -> bool:
        return self.rests_on_children or (self.task.no_change and self.is_empty)
