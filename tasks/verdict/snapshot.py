"""All that the gates read: a task, its facts, the rules, and what git showed."""

from dataclasses import dataclass, field

from tasks.config import Config, RequiredCheck
from tasks.contract.selectors import Loosening
from tasks.errors import Refusal
from tasks.facts.deliveries import PendingHandback
from tasks.facts.structs import EvidenceRow, ReviewRow
from tasks.git import same_commit
from tasks.lanes.changes import Changes
from tasks.models import PullRequest, QueueResult, Revert, Task
from tasks.rules.uncommitted import UncommittedRules
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.results import Stage


@dataclass
class Snapshot:
    """`loading.py` fills it from the store, and a test can write one by hand."""

    task: Task
    config: Config
    git: GitSnapshot

    # What is being asked.
    stage: Stage = Stage.MERGE
    summary: str = ""  # what a builder submits with
    unsaved: str = ""  # what is wrong with the worktree that it submits from
    closer_contributed: bool = False

    domains: list[str] = field(default_factory=list)  # those that must approve
    reviews: list[ReviewRow] = field(default_factory=list)
    carried: set[int] = field(default_factory=set)  # approvals recorded to hold for this commit
    has_contributors: bool = False
    own_reviews: set[int] = field(default_factory=set)  # those that a contributor gave
    worktree_reviews: set[int] = field(default_factory=set)  # those from a linked worktree

    checks: list[RequiredCheck] = field(default_factory=list)  # the project's and the task's
    needed_checks: list[RequiredCheck] = field(default_factory=list)  # those for this change
    contributors_chose_checks: bool = False  # They added each one that the task has.
    evidence: list[EvidenceRow] = field(default_factory=list)
    # By a check's command, and then by a gate's name: an outcome and its detail.
    comparisons: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    regression_packs: list[str] = field(default_factory=list)

    violations: list[str] = field(default_factory=list)  # also in files that are not committed
    drift: list[str] = field(default_factory=list)
    scope_problem: Refusal | None = None
    lane_base: str = ""  # if it is stacked
    open_dependencies: list[str] = field(default_factory=list)  # those that have not landed
    reverted_dependency: str = ""
    revert: Revert | None = None  # the latest fact about one, which may not be recorded yet
    queue_results: list[QueueResult] = field(default_factory=list)  # oldest first
    pull_request: PullRequest | None = None

    uncommitted_rules: UncommittedRules | None = None
    loosenings: list[Loosening] = field(default_factory=list)
    contract_warnings: list[str] = field(default_factory=list)
    has_handoff: bool = False
    pending_handbacks: list[PendingHandback] = field(default_factory=list)
    open_children: list[str] = field(default_factory=list)
    has_real_children: bool = False  # No agent added, adopted or imported them.
    children_prove_nothing: bool = False  # Each was closed by hand, or by an override.
    previous_status: str = ""
    status_reason: str = ""
    is_reopened: bool = False  # since it was last approved
    was_closed_by_hand: bool = False

    @property
    def changes(self) -> Changes | None:
        return self.git.changes

    @property
    def commit(self) -> str:
        """The commit that is judged."""
        return self.git.head or self.task.commit

    @property
    def is_empty(self) -> bool:
        """Whether the task is known to have no commits that change anything."""
        if self.changes:
            return not self.changes.committed
        task, git = self.task, self.git
        if git.problem:
            return git.has_no_repository
        return not task.branch and (not task.commit or (bool(git.head) and git.fork == git.head))

    @property
    def rests_on_children(self) -> bool:
        """Whether the task has children, and no commits of its own."""
        return self.has_real_children and self.is_empty

    @property
    def needs_no_change(self) -> bool:
        return self.rests_on_children or (self.task.no_change and self.is_empty)

    @property
    def needs(self) -> list[str]:
        """The tasks that must land before this one, or with it."""
        needed = [*self.open_dependencies, self.reverted_dependency, *self.git.brings_along]
        return list(dict.fromkeys(filter(None, needed)))

    def is_here(self, row: EvidenceRow) -> bool:
        """Return whether the evidence is of the commit that is judged, or of its tree."""
        has_its_tree = bool(row.tree) and row.tree == self.git.tree
        return has_its_tree or same_commit(row.commit, self.commit)
