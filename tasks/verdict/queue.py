"""The merge queue as it stands: which tasks are in it, in which order, and each one's state."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from django.db.models import Exists, OuterRef, Q
from msgspec import Struct

from tasks import git
from tasks.core.errors import Refusal, suggest
from tasks.core.files import read_json, write_json
from tasks.core.privacy import mask
from tasks.core.structs import Listing
from tasks.core.text import a_few
from tasks.git.branches import Base, main_branch
from tasks.models import QueueResult, QueueRun, Review, Task
from tasks.models.landing import PASSED_REF, Queued
from tasks.records.backlog import unfinished
from tasks.records.checks import all_checks
from tasks.records.facts import reviews_of
from tasks.records.reviews import approves, standing_reviews
from tasks.store.connection import among
from tasks.store.destinations import output_limit
from tasks.verdict.change_gates import unseen
from tasks.verdict.digests import verdict_digests
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.outline import outline_of
from tasks.verdict.results import Stage, TaskVerdict
from tasks.verdict.risks import Judged, risks_of
from tasks.verdict.snapshot import Snapshot, load_snapshot
from tasks.verdict.table import judge
from tasks.workspace.config import RequiredCheck, ReviewPolicy
from tasks.workspace.current import current_config, current_workspace

_LEFT_OUT = (Queued.FAILED, Queued.CONFLICT, Queued.HELD)


class QueueItem(Struct):
    task_id: str
    title: str
    commit: str
    state: Queued
    reason: str = ""
    held_by: list[str] = []  # the names of the checks that hold it
    tasks: list[str] = []  # those that it failed with, conflicts with, or waits for
    files: list[str] = []  # in which it conflicts
    log: str = ""
    warnings: list[str] = []  # why it deserves a look, as for a dropped test. They hold nothing up.
    outdated: bool = False  # It was left out, and main or the tasks that it ran with have changed.
    needs: list[str] = []  # the tasks that it is built on, which must land before it or with it


class Queue(Listing[QueueItem]):
    commit: str = ""  # what has passed, unless that has lapsed
    command: str = ""  # lands it
    main_failure: str = ""
    # The checks that failed on this main, and passed when run again.
    flaky: list[str] = msgspec.field(default_factory=list)

    @property
    def passed(self) -> list[QueueItem]:
        return [item for item in self.items if item.state == Queued.PASSED]

    @property
    def left_out(self) -> list[str]:
        return [item.task_id for item in self.items if item.state in _LEFT_OUT]

    @property
    def untested(self) -> list[str]:
        """Return the tasks that the next run, or `land`, would test."""
        return [i.task_id for i in self.items if i.state == Queued.UNTESTED or i.outdated]

    @property
    def has_untested(self) -> bool:
        return bool(self.untested)


class QueueTest(Struct):
    main: str
    commit: str  # empty if nothing passed
    passed: list[str]
    failed: list[QueueItem]  # those that went back to their holders
    held: list[QueueItem]
    command: str
    runs: int  # how many commits the checks were run on
    main_failure: str  # If main itself fails, nobody is blamed.
    flaky: list[str] = []  # the checks that failed, and passed when run again


class Pass(NamedTuple):
    """A task's commit in the queue's ref, with what was recorded of it."""

    commit: str
    tree: str
    parents: list[str]  # The first has the tasks before it. A squash has no other.
    head: str
    base: str
    commands: frozenset[str]


class _Remembered(Struct):
    """A candidate that has passed. It need not be judged again while its digest is the same."""

    digest: str
    head: str
    base: str
    checks: list[str]  # their names
    paths: list[str]
    needs: list[str]
    warnings: list[str]
    to_settle: str


@dataclass
class Candidate:
    task: Task
    head: str
    checks: list[RequiredCheck]
    base: str = ""  # where its own change begins, if main lacks that commit
    paths: list[str] = field(default_factory=list)  # that it changes
    has_passed: bool = False
    needs: list[str] = field(default_factory=list)  # tasks that must land before it, or with it
    obstacle: QueueItem | None = None
    warnings: list[str] = field(default_factory=list)
    to_settle: str = ""  # the gates that refuse its merge, and that a run of the queue can meet
    left_out: QueueResult | None = None  # the run that left this change out, while that stands
    digest: str = ""  # of all that it was judged by, if it has passed and no gate holds it

    @property
    def commands(self) -> frozenset[str]:
        """Return its checks' commands, as they are stored."""
        return frozenset(mask(check.run) for check in self.checks)

    def item(self, state: Queued, reason: str = "", **details: Any) -> QueueItem:
        details |= {"warnings": self.warnings, "needs": self.needs}
        return QueueItem(self.task.id, self.task.title, self.head, state, reason, **details)

    def waiting_for(self, missing: list[str]) -> QueueItem:
        reason = f"it needs {a_few(missing)}, which must pass with it or land first"
        return self.item(Queued.HELD, reason, held_by=["dependencies"], tasks=missing)


@git.cached()
def queue() -> Queue:
    """Return the queue. Raises GitError with no repository, or with tasks and no main branch."""
    if not (candidates := queue_candidates()) and git.has_no_commit():
        return Queue([], 0, False)
    return queue_of(candidates)


def queue_of(candidates: list[Candidate]) -> Queue:
    main = main_branch()
    free = {candidate.task.id: candidate for candidate in candidates if not candidate.obstacle}
    runs = QueueRun.objects.filter(main=main.commit).order_by("id")
    reports = list(runs.values_list("main_failure", "flaky"))
    passes = last_passes(main)
    if not all(_pass_stands(free.get(task_id), passes) for task_id in passes):
        passes = {}
    commit = git.resolve(PASSED_REF) if passes else ""
    items: dict[str, QueueItem] = {}
    for candidate in candidates:
        item = candidate.obstacle or _item_of(candidate, main, free, passes)
        stuck = [key for key in candidate.needs if key in items and items[key].state in _LEFT_OUT]
        is_waiting = stuck and not candidate.obstacle
        items[candidate.task.id] = candidate.waiting_for(stuck) if is_waiting else item
    return Queue(
        list(items.values()),
        len(items),
        False,
        commit=commit,
        command=suggest("land") if commit else "",
        main_failure=reports[-1][0] if reports else "",
        flaky=sorted({name for _failure, flaky in reports for name in flaky}),
    )


def last_passes(main: Base) -> dict[str, Pass]:
    """Return the tasks in the queue's ref, in its order, if that passed on main as it is.

    Each run's ref replaces the one before, so only the passes that it holds can be landed.
    """
    tested = {*QueueRun.objects.filter(main=main.commit).values_list("commit", flat=True)} - {""}
    if not tested or (tip := git.resolve(PASSED_REF)) not in tested:
        return {}
    options = ("--first-parent", "--reverse", "--no-commit-header", "--format=%H %T %P")
    listed = git.git("rev-list", *options, tip, f"^{main.commit}", "--").splitlines()
    commits = {commit: (tree, parents) for commit, tree, *parents in map(str.split, listed)}
    results = QueueResult.objects.filter(state=Queued.PASSED, tested__in=among(commits))
    rows = results.order_by("id").values_list("tested", "task", "commit", "base", "commands")
    recorded = {
        commit: (task_id, Pass(commit, *commits[commit], head, base, frozenset(commands)))
        for commit, task_id, head, base, commands in rows
    }
    return dict(recorded[commit] for commit in commits) if len(recorded) == len(commits) else {}


@git.cached()
def queue_candidates(*, afresh: bool = False) -> list[Candidate]:
    """Return the approved tasks that have not landed, each after those that it needs.

    Unless `afresh`, a task that has passed is judged again only if its digest has changed.
    """
    if not (approved := approved_tasks()):
        return []
    known, candidates = {} if afresh else _remembered_passes(), {}
    passed = QueueResult.objects.filter(task__in=among(task.id for task in approved))
    tested = Task.objects.filter(id__in=passed.values("task"))
    digests = verdict_digests(tested) if passed.exists() else {}
    for task in approved:
        digest = digests.get(task.id, "")
        if (remembered := known.get(task.id)) and remembered.digest == digest:
            candidates[task.id] = _recalled(task, remembered)
        elif not (git_snapshot := inspect_git(task)).landing:
            candidates[task.id] = _candidate(load_snapshot(task, git_snapshot), digest)
    ordered = _in_order(candidates, last_passes(main_branch()))
    free: set[str] = set()
    for candidate in ordered:
        if not candidate.obstacle and (
            missing := [other for other in candidate.needs if other not in free]
        ):
            candidate.obstacle = candidate.waiting_for(missing)
        if not candidate.obstacle:
            free.add(candidate.task.id)
    return ordered


def remember_passes(candidates: list[Candidate]) -> None:
    """Save the candidates that have passed, so that git need not be asked about them again."""
    passes = {
        candidate.task.id: _Remembered(
            digest=candidate.digest,
            head=candidate.head,
            base=candidate.base,
            checks=[check.name for check in candidate.checks],
            paths=candidate.paths,
            needs=candidate.needs,
            warnings=candidate.warnings,
            to_settle=candidate.to_settle,
        )
        for candidate in candidates
        if candidate.digest
    }
    if passes != _remembered_passes():
        with suppress(Refusal):  # Without it, the next look only takes longer.
            write_json(_passes_file(), passes, output_limit(_passes_file()))


def passed_paths() -> dict[str, list[str]]:
    """Return the paths that tasks changed when they passed, as far as those are remembered."""
    return {task_id: known.paths for task_id, known in _remembered_passes().items()}


def _remembered_passes() -> dict[str, _Remembered]:
    return read_json(_passes_file(), dict[str, _Remembered]) or {}


def _passes_file() -> Path:
    return current_workspace().safe_folder / "passed.json"


def _recalled(task: Task, remembered: _Remembered) -> Candidate:
    checks = [check for check in all_checks(task) if check.name in remembered.checks]
    fields: dict[str, Any] = msgspec.structs.asdict(remembered) | {"checks": checks}
    return Candidate(task, has_passed=True, **fields)


def approved_tasks() -> list[Task]:
    """Return the approved tasks by priority and then by age, without asking git."""
    config, reviews = current_config(), defaultdict(list)
    reviewed = Exists(Review.objects.filter(task=OuterRef("id")))
    needs_none = config.gates.review == ReviewPolicy.NONE
    handed_in = Q(reviewed) | ~Q(commit="") if needs_none else Q(reviewed)
    asked = unfinished().filter(handed_in, no_change=False)
    tasks = list(asked.order_by("priority", "created_at", "key").defer("notes"))
    for review in reviews_of(task.id for task in tasks):
        reviews[review.task_id].append(review)
    return [
        task
        for task in tasks
        if task.review_domains or (needs_none and task.commit)
        if all(
            map(approves, standing_reviews(config, task.review_domains, reviews[task.id]).values())
        )
    ]


def _candidate(snapshot: Snapshot, digest: str) -> Candidate:
    verdict = judge(snapshot)
    candidate = Candidate(
        task=snapshot.task,
        head=snapshot.git.head,
        checks=[check for check in snapshot.needed_checks if check.run],
        base=snapshot.git.own_base,
        paths=snapshot.changes.paths if snapshot.changes else [],
        has_passed=snapshot.has_passed,
        needs=snapshot.needs,
        warnings=_warnings(snapshot, verdict),
        to_settle="; ".join(map(str, verdict.unmet)),
        left_out=snapshot.left_out,
    )
    candidate.obstacle = _obstacle(candidate, snapshot, verdict)
    if candidate.has_passed and not (candidate.obstacle or candidate.left_out):
        candidate.digest = digest
    return candidate


def _warnings(snapshot: Snapshot, verdict: TaskVerdict) -> list[str]:
    """Return the task's risks, and then any warning about the config."""
    task, outline = snapshot.task, outline_of(snapshot.changes) if snapshot.changes else None
    risks = risks_of({task.id: Judged(verdict.doubts, outline, task.review_domains)})[task.id]
    texts = [risk.text for risk in risks] + [result.detail for result in verdict.warnings]
    return list(dict.fromkeys(texts))


def _obstacle(candidate: Candidate, snapshot: Snapshot, verdict: TaskVerdict) -> QueueItem | None:
    if snapshot.git.conflict:
        side, merge = snapshot.git.conflict
        reason = f"it conflicts with {side.name} in {a_few(merge.files)}"
        if (result := candidate.left_out) and result.state == Queued.CONFLICT:
            reason = result.reason  # The tasks that it names have landed since.
        return candidate.item(Queued.CONFLICT, reason, files=merge.files)
    if unmet := [result for result in verdict.checks if Stage.QUEUE in result.stops]:
        names = [*dict.fromkeys(result.name for result in unmet)]
        return candidate.item(Queued.HELD, "; ".join(map(str, unmet)), held_by=names)
    if not candidate.head:  # The gates of git are off.
        return candidate.item(Queued.HELD, unseen(snapshot).detail, held_by=["changes"])
    return None


def _in_order(candidates: dict[str, Candidate], passes: dict[str, Pass]) -> list[Candidate]:
    """Return each candidate after those that it needs. In a loop, the first in line goes first.

    Those that have passed come first and keep their order, so a newcomer cannot push one out.
    """
    places = {task_id: place for place, task_id in enumerate(passes)}
    in_line = sorted(
        candidates.values(),
        key=lambda other: (not other.has_passed, places.get(other.task.id, len(places))),
    )
    left, ordered = {candidate.task.id: candidate for candidate in in_line}, []
    while left:
        ready = (key for key, candidate in left.items() if not left.keys() & {*candidate.needs})
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered


def _pass_stands(candidate: Candidate | None, passes: dict[str, Pass]) -> bool:
    """Return whether a pass is still of the task as it is, with all that the task needs."""
    return (
        candidate is not None
        and not candidate.left_out
        and candidate.head == passes[candidate.task.id].head
        and candidate.commands <= passes[candidate.task.id].commands
        and {*candidate.needs} <= passes.keys()
    )


def _item_of(
    candidate: Candidate, main: Base, free: dict[str, Candidate], passed: dict[str, Pass]
) -> QueueItem:
    if not (result := candidate.left_out):
        untested = candidate.item(Queued.UNTESTED, candidate.to_settle)
        return candidate.item(Queued.PASSED) if candidate.task.id in passed else untested
    heads = {task_id: other.head for task_id, other in free.items()}
    tested = result.others | {result.task_id: result.commit}
    return candidate.item(
        Queued(result.state),
        result.reason,
        tasks=[*result.others],
        files=result.files,
        log=result.log,
        outdated=result.run.main != main.commit or not tested.items() <= heads.items(),
    )
