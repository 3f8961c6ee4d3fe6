"""`fairway queue test`. It makes commits and refs of its own, and moves no branch."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import get_task, unfinished
from tasks.config import ChecksPolicy
from tasks.errors import Refusal, suggest, warn
from tasks.files import locked
from tasks.lanes.branches import fetch_if_asked, main_branch
from tasks.models import QueueResult, QueueRun
from tasks.models.landing import PASSED_REF, Queued
from tasks.queue.lineup import Candidate, line_up
from tasks.queue.passed_ref import withdraw_lapsed_pass
from tasks.queue.selectors import landing_command
from tasks.queue.structs import QueueItem, QueueTest
from tasks.queue.testing import Tester
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.workspace import current_config, current_workspace

FAILED_REFS = "refs/fairway/failed/"


def run_queue(actor: Actor, task_ids: Sequence[str] = (), *, squash: bool = False) -> QueueTest:
    with _one_run_at_a_time():
        fetch_if_asked()
        main = main_branch()
        if main.diverged:
            message = (
                f"{main.name} and {main.diverged.name} have diverged. Bring them together first."
            )
            raise Refusal("main_diverged", message)
        chosen = _chosen(line_up(), task_ids)
        free = [one for one in chosen if not one.obstacle]
        config = current_config()
        can_run = any(one.checks for one in free) or any(check.run for check in config.checks)
        if free and not can_run and config.gates.checks != ChecksPolicy.NONE:
            path = current_workspace().config_path
            message = f"No check can be run here. Commit [[checks]] with a `run` in {path}."
            raise Refusal("no_checks", message)
        tester = Tester(main, free, squash=squash)
        tester.test()
        left_out = [*(one.obstacle for one in chosen if one.obstacle), *tester.left_out]
        failed = [one for one in left_out if one.state != Queued.HELD and not tester.main_failure]
        commit = tester.passed[-1].commit if tester.passed else ""
        if free or failed:
            _record(actor, tester, commit, failed, {one.task.id: one.head for one in chosen})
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
        held=[one for one in left_out if one.state == Queued.HELD],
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


def _chosen(candidates: list[Candidate], task_ids: Sequence[str]) -> list[Candidate]:
    """Those that are named, with the approved tasks that they cannot land without."""
    wanted = {get_task(one).id for one in task_ids}
    if task_id := min(wanted - {one.task.id for one in candidates}, default=""):
        message = f"{task_id} is not in the queue, which has approved changes that have not landed."
        raise Refusal("not_queued", message, suggest("merge-ready", task_id))
    for one in reversed(candidates):  # Each comes after those that it needs.
        if one.task.id in wanted:
            wanted.update(one.needs)
    return [one for one in candidates if not wanted or one.task.id in wanted]


def _keep_commits(commit: str) -> None:
    """A failed one is kept for its holder to look at, for as long as that task is open."""
    results = QueueResult.objects.filter(state=Queued.FAILED, task__in=unfinished()).order_by("id")
    failed = dict(results.values_list("task", "tested"))
    wanted = {FAILED_REFS + one: one for one in failed.values() if git.resolve(one)}
    refs = git.git("for-each-ref", "--format=%(refname)", FAILED_REFS).split()
    steps = [f"delete {ref}" for ref in refs if ref not in wanted]
    steps += [f"update {ref} {one}" for ref, one in (wanted | {PASSED_REF: commit}).items() if one]
    with git.without_hooks():
        git.git("update-ref", "--stdin", stdin="".join(f"{step}\n" for step in steps))


def _record(
    actor: Actor, tester: Tester, commit: str, failed: list[QueueItem], heads: dict[str, str]
) -> None:
    commands = [check.run for check in tester.checks_for(tester.passed)]
    results = [
        QueueResult(
            task=one.candidate.task,
            state=Queued.PASSED,
            commit=one.candidate.head,
            tested=one.commit,
            commands=commands,
        )
        for one in tester.passed
    ]
    results += [
        QueueResult(
            task_id=one.task_id,
            state=one.state,
            commit=one.commit,
            tested=tester.failed_as.get(one.task_id, ""),
            others={other: heads[other] for other in one.tasks},
            reason=one.reason,
            files=one.files,
            log=one.log,
        )
        for one in failed
    ]
    reopen(patience=30)
    with write(actor) as writer:
        run = writer.append(
            QueueRun(main=tester.main.commit, commit=commit, main_failure=tester.main_failure)
        )
        for result in results:
            result.run = run
            writer.append(result)
