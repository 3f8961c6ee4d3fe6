"""`fairway queue test`. It makes commits and refs of its own, and moves no branch."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tasks import git
from tasks.actions.check_runs import is_as_committed, run_to_its_end, scratch_worktree
from tasks.actions.logged_runs import new_log
from tasks.actions.sync import withdraw_lapsed_pass
from tasks.actions.worktrees.setting_up import SetUpFailed
from tasks.actions.worktrees.submodules import SubmoduleFailed
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.files import locked, write_file
from tasks.core.git_process import without_hooks
from tasks.core.text import a_few, excerpt, printable
from tasks.git.branches import Base, fetch_if_asked, main_branch
from tasks.git.changes import commit_changes
from tasks.git.merging import Trials
from tasks.models import QueueResult, QueueRun
from tasks.models.facts import Result
from tasks.models.landing import PASSED_REF, Queued
from tasks.records.backlog import get_task, unfinished
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.verdict.queue import Candidate, QueueItem, QueueTest, landing_command, queue_candidates
from tasks.work.landing import TRAILER
from tasks.workspace.actors import Actor
from tasks.workspace.config import ChecksPolicy, RequiredCheck
from tasks.workspace.current import current_config, current_workspace

FAILED_REFS = "refs/fairway/failed/"


class Link(NamedTuple):
    """A candidate, merged onto those before it as a commit that is on no branch."""

    candidate: Candidate
    commit: str  # with all that came before it
    tree: str


class Failure(NamedTuple):
    what: str
    log: str


def run_queue(actor: Actor, task_ids: Sequence[str] = (), *, squash: bool = False) -> QueueTest:
    """Test the approved tasks together on top of main, and record which of them pass."""
    with _one_run_at_a_time():
        fetch_if_asked()
        main = main_branch()
        if main.diverged:
            message = (
                f"{main.name} and {main.diverged.name} have diverged. Bring them together first."
            )
            raise Refusal("main_diverged", message)
        chosen = _named_with_needs(queue_candidates(), task_ids)
        free = [candidate for candidate in chosen if not candidate.obstacle]
        config = current_config()
        can_run = any(candidate.checks for candidate in free) or any(
            check.run for check in config.checks
        )
        if free and not can_run and config.gates.checks != ChecksPolicy.NONE:
            path = current_workspace().config_path
            message = f"No check can be run here. Commit [[checks]] with a `run` in {path}."
            raise Refusal("no_checks", message)
        tester = Tester(main, free, squash=squash)
        tester.test()
        left_out = [
            *(candidate.obstacle for candidate in chosen if candidate.obstacle),
            *tester.left_out,
        ]
        failed = [
            item for item in left_out if item.state != Queued.HELD and not tester.main_failure
        ]
        commit = tester.passed[-1].commit if tester.passed else ""
        if free or failed:
            _record_run(actor, tester, commit, failed, {item.task.id: item.head for item in chosen})
        _keep_commits(commit)  # A ref that came before its run would be withdrawn.
    standing = withdraw_lapsed_pass()
    for link in tester.passed:
        for warning in link.candidate.warnings:
            warn(f"{link.candidate.task.id}: {warning}")
    stands = bool(commit) and standing == commit
    if commit and not stands:
        warn(f"Main or a task changed during the run. Run it again: {suggest('queue', 'test')}")
    return QueueTest(
        main=main.commit,
        commit=commit,
        passed=[link.candidate.task.id for link in tester.passed],
        failed=failed,
        held=[candidate for candidate in left_out if candidate.state == Queued.HELD],
        command=landing_command() if stands else "",
        runs=tester.runs,
        main_failure=tester.main_failure,
    )


@contextmanager
def _one_run_at_a_time() -> Iterator[None]:
    (folder := current_workspace().safe_folder / "queue").mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, wait=False))
        except BlockingIOError:
            warn("Another `queue test` is running, so this one waits for it.")
            stack.enter_context(locked(folder))
        yield


def _named_with_needs(candidates: list[Candidate], task_ids: Sequence[str]) -> list[Candidate]:
    """Return the named candidates, or all, with those that they cannot land without."""
    wanted = {get_task(task_id).id for task_id in task_ids}
    if task_id := min(wanted - {candidate.task.id for candidate in candidates}, default=""):
        message = f"{task_id} is not in the queue, which has approved changes that have not landed."
        raise Refusal("not_queued", message, suggest("merge-ready", task_id))
    for candidate in reversed(candidates):  # Each comes after those that it needs.
        if candidate.task.id in wanted:
            wanted.update(candidate.needs)
    return [candidate for candidate in candidates if not wanted or candidate.task.id in wanted]


class Tester:
    """Finds the most of the queue that passes together, in few runs of the checks.

    `passed` and `left_out` are its result, unless there is a `main_failure`.
    """

    def __init__(self, main: Base, candidates: list[Candidate], *, squash: bool) -> None:
        self.main, self._candidates, self._squash = main, candidates, squash
        self.passed: list[Link] = []
        self.left_out: list[QueueItem] = []
        self.failed_as: dict[str, str] = {}  # by task, the commit on which it failed
        self.main_failure = ""
        self._results: dict[tuple[str, tuple[str, ...]], Failure | None] = {}
        # The same on every commit, so that a check that fails on main is not blamed on a task.
        needed = {check for candidate in candidates for check in candidate.checks}
        self._shared = [check for check in current_config().checks if check in needed]

    @property
    def runs(self) -> int:
        return len(self._results)

    def test(self) -> None:
        failed: list[QueueItem] = []
        while True:
            rest = [
                candidate
                for candidate in self._candidates
                if candidate.task.id not in self.failed_as
            ]
            links, unmerged = _merge_in_order(self.main, rest, squash=self._squash)
            if not links or not self._failure(links):
                self.passed, self.left_out = links, [*failed, *unmerged]
                return
            count = self._shortest_that_fails(links)
            if count == 1 and (failure := self._failure([])):
                self.main_failure = (
                    f"{self.main.name} itself fails: {failure.what} See {failure.log}"
                )
                return
            failed.append(self._blame(links[:count]))

    def checks_for(self, links: Sequence[Link]) -> list[RequiredCheck]:
        own = (check for link in links for check in link.candidate.checks)
        by_command: dict[str, RequiredCheck] = {}
        for check in (*self._shared, *own):
            by_command.setdefault(check.run, check)
        return list(by_command.values())

    def _shortest_that_fails(self, links: list[Link]) -> int:
        """Return how many of the first links it takes to fail, given that all together do."""
        counts = range(len(links))
        known = [n for n in counts if self._results.get(self._key(links[:n]), True) is None]
        start = max(known, default=0) + 1
        return bisect_left(counts, True, start, key=lambda n: bool(self._failure(links[:n])))

    def _blame(self, links: list[Link]) -> QueueItem:
        *before, last = links
        failure, others = self._failure(links), [link.candidate.task.id for link in before]
        assert failure
        self.failed_as[last.candidate.task.id] = last.commit
        company = f" with {a_few(others, 12)}" if others else ""
        reason = f"merged onto {self.main.name}{company}, {failure.what}"
        return last.candidate.item(Queued.FAILED, reason.rstrip("."), tasks=others, log=failure.log)

    def _key(self, links: Sequence[Link]) -> tuple[str, tuple[str, ...]]:
        tree = links[-1].tree if links else git.tree_of(self.main.commit)
        return tree, tuple(check.run for check in self.checks_for(links))

    def _failure(self, links: Sequence[Link]) -> Failure | None:
        if (key := self._key(links)) not in self._results:
            commit = links[-1].commit if links else self.main.commit
            self._results[key] = _first_failure(commit, self.checks_for(links))
        return self._results[key]


def _first_failure(commit: str, checks: list[RequiredCheck]) -> Failure | None:
    try:
        with scratch_worktree(commit) as folder:
            for check in checks:
                if (run := run_to_its_end(folder, check, "queue")).result != Result.PASS:
                    return Failure(f"the check {check.name} fails. {run.notes}", run.log)
                if not is_as_committed(folder, commit):
                    return Failure(f"the check {check.name} changes tracked files.", run.log)
    except SetUpFailed as failure:
        return Failure("the set-up fails.", str(failure.log))
    except SubmoduleFailed as failure:
        write_file(log := new_log("queue-submodules"), failure.message)
        return Failure(f"the submodule {failure.path} cannot be checked out.", str(log))
    return None


def _merge_in_order(
    main: Base, candidates: Sequence[Candidate], *, squash: bool
) -> tuple[list[Link], list[QueueItem]]:
    """Return the candidates that merge, and those that conflict or need one that is left out."""
    links: list[Link] = []
    left_out: list[QueueItem] = []
    # Squashes take their trees from true merges, which know what a stacked branch has in common.
    merged = tip = main.commit
    committer = _missing_identity() if candidates else {}
    for candidate in candidates:
        ahead = {link.candidate.task.id: link.candidate for link in links}
        if missing := [other for other in candidate.needs if other not in ahead]:
            left_out.append(candidate.waiting_for(missing))
            continue
        [merge] = Trials(None).merge([(merged, candidate.head)])
        if not merge.clean:
            others = [key for key, other in ahead.items() if _touches(other, main, merge.files)]
            reason = f"it conflicts with {a_few(others) or main.name} in {a_few(merge.files)}"
            left_out.append(
                candidate.item(Queued.CONFLICT, reason, tasks=others, files=merge.files)
            )
            continue
        merged = _make_commit(candidate, merge.tree, [merged, candidate.head], committer)
        tip = _make_commit(candidate, merge.tree, [tip], committer) if squash else merged
        links.append(Link(candidate, tip, merge.tree))
    return links, left_out


def _touches(other: Candidate, main: Base, files: list[str]) -> bool:
    fork = git.merge_base(other.head, main.commit)
    return bool({*commit_changes(fork, other.head, "").paths} & {*files})


def _make_commit(
    candidate: Candidate, tree: str, parents: list[str], committer: dict[str, str]
) -> str:
    """Commit the tree. A squash is by the author of the task's last commit."""
    settings = dict(committer)
    if len(parents) == 1:
        author = git.git(
            "rev-list", "-1", "--no-commit-header", "--format=%an%n%ae", candidate.head
        )
        settings |= zip(("author.name", "author.email"), author.split("\n"), strict=False)
    options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    message = f"{printable(excerpt(candidate.task.title))}\n\n{TRAILER}: {candidate.task.id}\n"
    lineage = [word for parent in parents for word in ("-p", parent)]
    return git.git(*options, "commit-tree", tree, *lineage, stdin=message).strip()


def _missing_identity() -> dict[str, str]:
    """Return a stand-in for the name or address that git lacks, and needs for a commit."""
    return {
        key: value
        for key, value in {"user.name": "Fairway", "user.email": "fairway@localhost"}.items()
        if not git.git("config", "--get", key, ok=(0, 1)).strip()
    }


def _record_run(
    actor: Actor, tester: Tester, commit: str, failed: list[QueueItem], heads: dict[str, str]
) -> None:
    commands = [check.run for check in tester.checks_for(tester.passed)]
    results = [
        QueueResult(
            task=link.candidate.task,
            state=Queued.PASSED,
            commit=link.candidate.head,
            tested=link.commit,
            commands=commands,
        )
        for link in tester.passed
    ]
    results += [
        QueueResult(
            task_id=item.task_id,
            state=item.state,
            commit=item.commit,
            tested=tester.failed_as.get(item.task_id, ""),
            others={other: heads[other] for other in item.tasks},
            reason=item.reason,
            files=item.files,
            log=item.log,
        )
        for item in failed
    ]
    reopen(patience=30)
    with write(actor) as writer:
        run = writer.append(
            QueueRun(main=tester.main.commit, commit=commit, main_failure=tester.main_failure)
        )
        for result in results:
            result.run = run
            writer.append(result)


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
