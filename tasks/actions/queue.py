"""`fairway queue test`. It makes commits and refs of its own, and moves no branch."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tasks import git
from tasks.actions.check_runs import is_as_committed, run_to_its_end, scratch_worktree
from tasks.actions.guards import guard_queue_test
from tasks.actions.logged_runs import new_log
from tasks.actions.queue_commits import Committer, Link, merge_in_order
from tasks.actions.sync import record_tested
from tasks.actions.worktrees.setting_up import SetUpFailed
from tasks.actions.worktrees.submodules import SubmoduleFailed
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.files import locked, write_file
from tasks.core.git_process import without_hooks
from tasks.core.privacy import mask
from tasks.core.text import a_few
from tasks.git.branches import Base, fetch_if_asked, main_branch
from tasks.models import QueueResult, QueueRun
from tasks.models.facts import Result
from tasks.models.landing import PASSED_REF, Queued
from tasks.records.backlog import get_task, unfinished
from tasks.store.connection import noting_writes
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.verdict.queue import (
    Candidate,
    QueueItem,
    QueueTest,
    last_passes,
    queue_candidates,
    remember_passes,
)
from tasks.verdict.recorded import affected_tasks
from tasks.workspace.actors import Actor
from tasks.workspace.config import RequiredCheck
from tasks.workspace.current import current_config, current_workspace

FAILED_REFS = "refs/fairway/failed/"


class Trial(NamedTuple):
    """What one run of the checks is of."""

    tree: str
    commands: frozenset[str]


class Failure(NamedTuple):
    what: str
    log: str
    name: str  # of the check, or of the step before the checks


def run_queue(actor: Actor, task_ids: Sequence[str] = (), *, squash: bool = False) -> QueueTest:
    """Test the approved tasks together on top of main, and record which of them pass."""
    guard_queue_test(actor)
    with one_run_at_a_time():
        fetch_if_asked()
        with git.cached():
            main, candidates = main_to_land_on(), queue_candidates()
            tester = Tester(main, named_with_needs(candidates, task_ids))
        remember_passes(candidates)
        tester.test()
        with noting_writes() as writes:
            links = record_run(actor, tester, Committer(main, squash=squash, as_user=False))
        commit, tested = links[-1].commit if links else "", [written.changed for written in writes]
        stands = record_tested(actor, affected_tasks(tested)) == commit != ""
    for link in tester.passed:
        for warning in link.candidate.warnings:
            warn(f"{link.candidate.task.id}: {warning}")
    if commit and not stands:
        warn(f"Main or a task changed during the run. Run it again: {suggest('queue', 'test')}")
    passed = [link.candidate.task.id for link in tester.passed]
    return QueueTest(
        main=main.commit,
        commit=commit,
        passed=passed,
        failed=tester.failed,
        held=[item for item in tester.left_out if item.state == Queued.HELD],
        command=suggest("land", *(passed if task_ids else ()), squash=squash) if stands else "",
        runs=tester.runs,
        main_failure=tester.main_failure,
        flaky=tester.flaky,
    )


def main_to_land_on() -> Base:
    if (main := main_branch()).diverged:
        message = f"{main.name} and {main.diverged.name} have diverged. Bring them together first."
        raise Refusal("main_diverged", message)
    return main


@contextmanager
def one_run_at_a_time() -> Iterator[None]:
    (folder := current_workspace().safe_folder / "queue").mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, wait=False))
        except BlockingIOError:
            warn("Another `queue test` or `land` is running, so this one waits for it.")
            stack.enter_context(locked(folder))
        yield


def named_with_needs(candidates: list[Candidate], task_ids: Sequence[str]) -> list[Candidate]:
    """Return the named candidates, or all, with those that they cannot land without."""
    wanted = {get_task(task_id).id for task_id in task_ids}
    if task_id := min(wanted - {candidate.task.id for candidate in candidates}, default=""):
        message = f"{task_id} is not in the queue: it is not approved, or it has landed already."
        raise Refusal("not_queued", message, suggest("merge-ready", task_id))
    for candidate in reversed(candidates):  # Each comes after those that it needs.
        if candidate.task.id in wanted:
            wanted.update(candidate.needs)
    return [candidate for candidate in candidates if not wanted or candidate.task.id in wanted]


class Tester:
    """Finds the most of the queue that passes together, in few runs of the checks.

    `passed` and `left_out` are its result, unless there is a `main_failure`.
    """

    def __init__(self, main: Base, candidates: list[Candidate]) -> None:
        self.main = main
        self.earlier = last_passes(main)
        self.candidates = {candidate.task.id: candidate for candidate in candidates}
        self.free = [candidate for candidate in candidates if not candidate.obstacle]
        self.passed: list[Link] = []
        self.left_out = [candidate.obstacle for candidate in candidates if candidate.obstacle]
        self.failed_as: dict[str, str] = {}  # by task, the commit on which it failed
        self.culprits: dict[str, list[str]] = {}  # by task, the others that it fails with
        self.flaky: list[str] = []
        self.main_failure = ""
        self.runs = 0
        self._results: dict[Trial, Failure | None] = {}
        self._confirmed: set[Trial] = set()
        # The same on every commit, so that a check that fails on main is not blamed on a task.
        needed = {check for candidate in self.free for check in candidate.checks}
        config = current_config()
        self._shared = [check for check in config.checks if check in needed]
        if self.free and not config.lets_the_queue_test(needed):
            path = current_workspace().config_path
            message = f"No check can be run here. Commit [[checks]] with a `run` in {path}."
            raise Refusal("no_checks", message)

    @property
    def failed(self) -> list[QueueItem]:
        """Return the tasks that go back to their holders."""
        failed = [item for item in self.left_out if item.state != Queued.HELD]
        return [] if self.main_failure else failed

    def test(self, passed_before: Trial | None = None) -> None:
        """Run the checks, unless the candidates come to the very trial that has `passed_before`."""
        while True:
            rest = [other for other in self.free if other.task.id not in self.failed_as]
            links, unmerged = merge_in_order(self.main, rest, self.earlier)
            if not links or self._trial(links) == passed_before or not self._fails_twice(links):
                self.passed = links
                self.left_out += unmerged
                return
            if kept := [link for link in links if link.earlier]:
                self._failure(kept)  # If these still pass, only the newcomers are halved.
            shortest = links[: self._shortest_that_fails(links)]
            while not self._fails_twice(shortest):
                shortest = links[: self._shortest_that_fails(links)]
            if len(shortest) == 1 and (failure := self._fails_twice([])):
                self.main_failure = (
                    f"{self.main.name} itself fails: {failure.what} See {failure.log}"
                )
                return
            self._blame(shortest)

    def checks_for(self, links: Sequence[Link]) -> list[RequiredCheck]:
        own = (check for link in links for check in link.candidate.checks)
        by_command: dict[str, RequiredCheck] = {}
        for check in (*self._shared, *own):
            by_command.setdefault(check.run, check)
        return list(by_command.values())

    def _shortest_that_fails(self, links: list[Link]) -> int:
        """Return how many of the first links it takes to fail, given that all together do."""
        counts = range(len(links))
        known = [n for n in counts if self._results.get(self._trial(links[:n]), True) is None]
        start = max(known, default=0) + 1
        return bisect_left(counts, True, start, key=lambda n: bool(self._failure(links[:n])))

    def _blame(self, links: list[Link]) -> None:
        *before, last = links
        failure, others = self._failure(links), [link.candidate.task.id for link in before]
        assert failure
        self.failed_as[last.candidate.task.id] = last.commit
        self.culprits[last.candidate.task.id] = self._culprits_of(last.candidate, others)
        company = f" with {a_few(others, 12)}" if others else ""
        reason = f"merged onto {self.main.name}{company}, {failure.what}".rstrip(".")
        item = last.candidate.item(Queued.FAILED, reason, tasks=others, log=failure.log)
        self.left_out.append(item)

    def _culprits_of(self, failing: Candidate, others: list[str]) -> list[str]:
        """Return the first of the others with which it fails. None if it fails without them too."""
        if (earlier := failing.left_out) and earlier.culprits:
            heads = {key: self.candidates[key].head for key in others}
            if all(earlier.others[key] == heads.get(key) for key in earlier.culprits):
                return list(earlier.culprits)
        own = {other.task.id for other in named_with_needs(self.free, [failing.task.id])}
        suspects = [key for key in others if key not in own]

        def fails_with(count: int) -> bool:
            chosen = own.union(suspects[:count])
            company = [other for other in self.free if other.task.id in chosen]
            return bool(self._failure(merge_in_order(self.main, company, self.earlier)[0]))

        count = bisect_left(range(len(suspects)), True, key=fails_with)
        return [suspects[count - 1]] if count else []

    def _trial(self, links: Sequence[Link]) -> Trial:
        tree = links[-1].tree if links else git.tree_of(self.main.commit)
        return Trial(tree, frozenset(mask(check.run) for check in self.checks_for(links)))

    def _failure(self, links: Sequence[Link]) -> Failure | None:
        if (trial := self._trial(links)) not in self._results:
            commit = links[-1].commit if links else self.main.commit
            self._results[trial] = _first_failure(commit, self.checks_for(links))
            self.runs += 1
        return self._results[trial]

    def _fails_twice(self, links: Sequence[Link]) -> Failure | None:
        """Return the failure if a second run has one too. Nobody is blamed on a single run."""
        if (first := self._failure(links)) and (trial := self._trial(links)) not in self._confirmed:
            self._confirmed.add(trial)
            del self._results[trial]
            if not self._failure(links) and first.name not in self.flaky:
                self.flaky.append(first.name)
        return self._failure(links)


def _first_failure(commit: str, checks: list[RequiredCheck]) -> Failure | None:
    try:
        with scratch_worktree(commit) as folder:
            for check in checks:
                run, what = run_to_its_end(folder, check, "queue"), f"the check {check.name}"
                if run.result != Result.PASS:
                    return Failure(f"{what} fails. {run.notes}", run.log, check.name)
                if not is_as_committed(folder, commit):
                    return Failure(f"{what} changes tracked files.", run.log, check.name)
    except SetUpFailed as failure:
        return Failure("the set-up fails.", str(failure.log), "set-up")
    except SubmoduleFailed as failure:
        write_file(log := new_log("queue-submodules"), failure.message)
        return Failure(
            f"the submodule {failure.path} cannot be checked out.", str(log), "submodules"
        )
    return None


def record_run(actor: Actor, tester: Tester, committer: Committer) -> list[Link]:
    """Commit what passed, record what is new of each task, and return the committed links."""
    links, candidates = committer.chain(tester.passed), tester.candidates
    commit = links[-1].commit if links else ""
    results = [
        QueueResult(
            task=link.candidate.task,
            state=Queued.PASSED,
            tested=link.commit,
            commands=sorted(link.candidate.commands),
        )
        for link in links
        if not _is_on_record(link)
    ]
    results += [
        QueueResult(
            task_id=item.task_id,
            state=item.state,
            tested=tester.failed_as.get(item.task_id, ""),
            others={other: candidates[other].head for other in item.tasks},
            culprits=tester.culprits.get(item.task_id, item.tasks),
            reason=item.reason,
            files=item.files,
            log=item.log,
        )
        for item in tester.failed
        # The result that left it out is on record already, and says more.
        if not (candidates[item.task_id].obstacle and candidates[item.task_id].left_out)
    ]
    if links or results or tester.main_failure:
        run = QueueRun(
            main=tester.main.commit,
            commit=commit,
            main_failure=tester.main_failure,
            flaky=tester.flaky,
        )
        reopen(patience=30)
        with write(actor) as writer:
            writer.append(run)
            for result in results:
                candidate = candidates[result.task_id]
                result.run, result.commit, result.base = run, candidate.head, candidate.base
                writer.append(result)
    _keep_commits(commit)  # A ref that came before its run would be withdrawn.
    return links


def _is_on_record(link: Link) -> bool:
    earlier, candidate = link.earlier, link.candidate
    if not (earlier and candidate.has_passed):
        return False
    return (earlier.commit, earlier.commands) == (link.commit, candidate.commands)


def _keep_commits(commit: str) -> None:
    """Point refs at the commit that passed, and at each open task's failed commit."""
    results = QueueResult.objects.filter(state=Queued.FAILED, task__in=unfinished()).order_by("id")
    failed = dict(results.values_list("task", "tested"))
    wanted = {FAILED_REFS + tested: tested for tested in failed.values() if git.resolve(tested)}
    refs = git.git("for-each-ref", "--format=%(refname)", FAILED_REFS).split()
    steps = [f"delete {ref}" for ref in refs if ref not in wanted]
    steps += [
        f"update {ref} {tested}"
        for ref, tested in (wanted | {PASSED_REF: commit}).items()
        if tested
    ]
    with without_hooks():
        git.git("update-ref", "--stdin", stdin="".join(f"{step}\n" for step in steps))
