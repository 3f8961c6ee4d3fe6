"""Asking git what has changed, and recording it. The plan reads only what this records."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

from django.db.models import Exists, Max, OuterRef, Q
from msgspec import DecodeError, json

from tasks import git
from tasks.actors import Actor
from tasks.backlog.editing import edit
from tasks.backlog.selectors import get_task, is_finished, is_open
from tasks.backlog.status import move
from tasks.config import CANCELLED, DONE
from tasks.errors import Refusal, warn
from tasks.files import write_file
from tasks.landing.merge_state import new_merge_state
from tasks.landing.selectors import SYNCED, unmerged_closes
from tasks.landing.structs import Synced
from tasks.lanes.branches import main_branch
from tasks.lanes.following import branch_at, head_at
from tasks.lanes.structs import some_files
from tasks.models import Holding, Landing, MergeState, PullRequest, Review, Task
from tasks.models.proof import How, Merging
from tasks.store.connection import among, last_event_id
from tasks.store.transaction import write
from tasks.verdict.gates import is_reopened
from tasks.verdict.remembering import has_news, remember
from tasks.verdict.selectors import verdict
from tasks.verdict.sight import Sight, look
from tasks.workspace import current_config, current_workspace


def sync(actor: Actor) -> list[Synced]:
    """Raises GitError without a repository or a main branch."""
    fetch_if_asked()
    done: list[Synced] = []
    with git.remembering():
        # Closing a task may be all that its parent was waiting for.
        while news := list(_round(actor)):
            done += news
    with suppress(OSError):
        (current_workspace().safe_folder / SYNCED).touch()
    return done


def sync_if_possible(actor: Actor) -> list[Synced]:
    """For a caller that has messages to send all the same."""
    try:
        return sync(actor)
    except git.GitError as error:
        if error.code not in ("no_git", "base_missing"):
            warn(f"Nothing was synced. {error.message}")
        return []


def _round(actor: Actor) -> Iterator[Synced]:
    file, before = current_workspace().safe_folder / SYNCED, {}
    with suppress(OSError, DecodeError):
        before = json.decode(file.read_bytes(), type=dict[str, str])
    states = _states()
    for task_id in [task_id for task_id in states if states[task_id] != before.get(task_id)]:
        sight = look(task := get_task(task_id))
        if has_news(task, sight) or _can_close(task, sight) or new_merge_state(task, sight):
            del states[task_id]
            yield from _record(actor, task_id, sight)
        elif sight.problem and sight.problem.code not in ("other_clone", "branch_missing"):
            warn(f"{sight.problem.message} {sight.problem.hint}".rstrip())
            del states[task_id]
    if states != before:
        with suppress(Refusal):  # Without it, the next `sync` only takes longer.
            write_file(file, json.encode(states).decode())


def _states() -> dict[str, str]:
    """A fixed number of queries and git processes, however many tasks there are."""
    main, heads = main_branch(), git.branch_heads()
    claimed = Exists(Holding.objects.filter(task=OuterRef("id")))
    landed = Exists(Landing.objects.filter(task=OuterRef("id")))
    # A task that was closed before its merge is followed until it lands.
    closed_early = Q(claimed, ~landed, id__in=Holding.objects.exclude(branch="").values("task"))
    closed_early |= Q(id__in=unmerged_closes().values("task"))
    tasks = Task.objects.filter(
        (is_open() & (~Q(branch="") | Q(claimed))) | (closed_early & ~Q(status=CANCELLED))
    ).annotate(has_landed=landed)
    columns = ("id", "branch", "commit", "status", "created_at", "has_landed")
    found = list(tasks.order_by("key").values_list(*columns))
    ids = among(row[0] for row in found)
    claims = Holding.objects.filter(task__in=ids)
    latest = claims.values("task").annotate(last=Max("id")).values("last")
    holdings = {one.task_id: one for one in Holding.objects.filter(id__in=latest)}
    reviewed = dict(Review.objects.filter(task__in=ids).values_list("task").annotate(Max("id")))
    merges = PullRequest.objects.filter(task__in=ids).exclude(merge_commit="")
    merged = dict(merges.values_list("task", "merge_commit")) if current_config().github else {}
    # Any fact or setting may be what a landed task was waiting for.
    everything = (last_event_id(), repr(current_config()))
    states = {}
    for task_id, branch, commit, status, created_at, has_landed in found:
        holding = holdings.get(task_id)
        place = holding and (holding.id, head_at(holding), heads.get(branch_at(holding)))
        head = heads.get(branch) or (branch and sorted(heads))
        state = (main, branch, head, commit, status, created_at, place, has_landed and everything)
        facts = (merged.get(task_id), reviewed.get(task_id))
        states[task_id] = sha256(repr((*state, *facts)).encode()).hexdigest()[:16]
    return states


def _record(actor: Actor, task_id: str, sight: Sight) -> Iterator[Synced]:
    news = []
    with write(actor) as writer:
        task = get_task(task_id)
        if not sight.is_of(task):
            return
        old, (followed, landing) = task.branch, remember(writer, task, sight)
        if followed:
            news.append(Synced(task.id, "followed", f"from {old or 'main'} to {task.branch}"))
        if landing:
            how = How(landing.how).label
            news.append(Synced(task.id, "landed", f"in {landing.commit[:12]}, by {how}"))
        if _can_close(task, sight):
            move(writer, task, DONE, reason="It has landed.", sight=sight)
            edit(writer, task, {"closed_commit": sight.landing and sight.landing.commit})
            news.append(Synced(task.id, "closed", "its verdict holds"))
        if state := new_merge_state(task, sight):
            was = MergeState.objects.filter(task=task).order_by("id").last()
            writer.append(state)
            if state.state == Merging.CONFLICT:
                news.append(
                    Synced(task.id, "conflict", f"with {state.base}: {some_files(state.files)}")
                )
            elif state.state == Merging.CLEAN and was and was.state == Merging.CONFLICT:
                news.append(Synced(task.id, "clean", f"it no longer conflicts with {was.base}"))
            if state.state == Merging.CLEAN:
                news += [Synced(task.id, "moved", check["detail"]) for check in state.checks]
    yield from news


def _can_close(task: Task, sight: Sight) -> bool:
    config, landing = current_config(), sight.landing
    if not (config.gates.strict and landing and landing.how != How.REPORTED) or is_finished(task):
        return False
    return (
        (bool(task.commit) or landing.how != How.DIRECT)
        and not is_reopened(task)
        and DONE in config.states.terminal
        and config.states.permits(task.status, DONE)
        and verdict(task, sight, closer=Actor()).ready
    )


def fetch_if_asked() -> None:
    try:
        if current_config().sync.fetch:
            git.fetch()
    except git.GitError as error:
        warn(f"Nothing was fetched, so this is as of the last fetch. {error.message}")
