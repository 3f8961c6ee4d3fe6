"""Whether main still has what a task landed, and which tasks its new commits may have reverted."""

from collections.abc import Set
from copy import copy
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Q

from tasks import git
from tasks.git.branches import Base, main_branch, past_tips
from tasks.git.undoing import LOOK_BACK, Commit, History, net_delta
from tasks.models import Landing, Revert, Task
from tasks.models.proof import LandingMethod, Reverted
from tasks.records.backlog import is_finished
from tasks.records.landings import last_look, latest_revert, own_landings
from tasks.store.connection import among
from tasks.work.landing import arrival, landed_changes
from tasks.work.rounds import as_it_landed
from tasks.workspace.config import CANCELLED
from tasks.workspace.current import current_workspace

FIRST_LOOK = 200  # commits, where nothing says which of them are new
_LONGEST_LANDING = 100  # commits


class RevertNews(NamedTuple):
    """What git shows and the store lacks. Neither fact is stored yet."""

    after: int | None = None  # the task's latest `Revert` when git was asked
    landing: Landing | None = None  # where the change is, now that main has been rewritten
    revert: Revert | None = None


def revert_news(task: Task, found: Landing | None = None) -> RevertNews:
    """Return what is new about reverts of the task's landings. `found` may not be recorded yet."""
    by_head = {row.head: row for row in [*own_landings(task), *([found] if found else [])]}
    if not by_head or task.status == CANCELLED:
        return RevertNews()
    *earlier, landing = by_head.values()
    main, last = main_branch(), latest_revert(task)
    known = last if last and last.is_gone else None
    news = RevertNews(last.id if last else None)
    if not main.has(landing.commit):
        # The branch of an open task can be merged again, and another clone's merge be fetched.
        if not (known or (is_finished(task) and landing.commit in _dropped(main))):
            return news
        if not (moved := _arrived_again(landing, main)):
            return news if known else news._replace(revert=_reset(landing, main))
        news, landing = news._replace(landing=moved), moved
    on_main = [landing, *(row for row in earlier if main.has(row.commit))]
    if revert := next(filter(None, (_revert_of(row, main) for row in on_main)), None):
        is_known = known and {*revert.commits} <= {*known.commits}
        return news if is_known else news._replace(revert=revert)
    if known and (news.landing or _is_restored(known, main)):
        return news._replace(revert=known.followed_by(Reverted.UNDONE))
    return news


def possibly_reverted(main: Base) -> set[str]:
    """Return the tasks whose landing may have been reverted, or be back, since the last sync."""
    if not Landing.objects.exists():
        return set()
    history, old = _history(*main.tips), last_look().tips
    new = history.since(*old)
    if not any(tip in history.commits for tip in old):
        new = new[-FIRST_LOOK:]
    dropped = Landing.objects.filter(commit__in=among(_dropped(main)))
    found = set(dropped.values_list("task", flat=True))
    for commit in new:
        for undone in history.undone_by(commit):
            found |= _landed_near(history, undone, commit)
    touched = {path for commit in new for path in commit.paths}
    was_reset = not all(tip in history.commits for tip in old)
    # What was reverted once may be back, or gone again, by commits that are not the task's.
    once = Landing.objects.filter(task__in=Revert.objects.values("task"))
    return found | {row.task_id for row in once if was_reset or _shares_a_file(row, touched)}


def keep_commits(revert: Revert) -> None:
    """Keep `git gc` from what a reset has dropped, so that it can be applied again."""
    if revert.commits and not main_branch().has(last := revert.commits[-1]):
        git.git("update-ref", f"refs/fairway/reverted/{last}", last, ok=(0, 128))


@lru_cache(maxsize=1)  # A commit's history never changes.
def _history(*tips: str) -> History:
    return History(tips)


def _dropped(main: Base) -> set[str]:
    """Return the commits that main once had in this clone, and has no longer."""
    asked = [*last_look().tips, *past_tips(main), *(f"^{tip}" for tip in main.tips), ""]
    options = ("--ignore-missing", f"-{LOOK_BACK}", "--stdin")
    return set(git.git("rev-list", *options, stdin="\n".join(asked)).split())


def _landed_near(history: History, undone: str, revert: Commit) -> set[str]:
    """Return the tasks of whose landing `undone` may be a part."""
    near = [undone, *history.just_after(undone, _LONGEST_LANDING)]
    landings = Landing.objects.filter(Q(head=undone) | Q(commit__in=near))
    return {
        row.task_id
        for row in landings
        if undone in (row.commit, row.head) or _shares_a_file(row, revert.paths)
    }


def _shares_a_file(landing: Landing, paths: Set[str]) -> bool:
    """Return whether the landing changed one of the paths. If its files are unknown, any counts."""
    own = landed_changes(landing).paths
    return not paths.isdisjoint(own) if own else bool(paths)


def _commits_between(old: str, new: str, *options: str) -> list[str]:
    """Return the commits between two, oldest first. There are none if git has lost either."""
    span = ("--no-merges", "--topo-order", "--reverse", *options, f"{old}..{new}", "--")
    return git.git("rev-list", *span, ok=(0, 128)).split() if old and new else []


def _commits_on_main(landing: Landing) -> list[str]:
    """Return the commits by which the change reached main, oldest first."""
    if landing.how == LandingMethod.FAST_FORWARD:
        return _commits_between(landing.base, landing.head)
    if landing.how == LandingMethod.DIRECT:
        made = _commits_between(landing.base, landing.head, "--first-parent")
        others = Landing.objects.filter(commit__in=among(made)).exclude(task=landing.task_id)
        taken = set(others.values_list("commit", flat=True))
        return [commit for commit in made if commit not in taken]
    if landing.how == LandingMethod.REBASE and (span := as_it_landed(landing)):
        return _commits_between(span.old, span.new)
    return [landing.commit]


def _commits_on_branch(landing: Landing) -> list[str]:
    return (
        [] if landing.how == LandingMethod.DIRECT else _commits_between(landing.base, landing.head)
    )


def _revert_of(landing: Landing, main: Base) -> Revert | None:
    """Follow a landing through the later commits of main, and return the revert that stands."""
    if main.tips == [landing.commit]:
        return None
    history = _history(*main.tips)
    landed, made = _commits_on_main(landing), _commits_on_branch(landing)
    since = history.since(landing.commit)
    later = [commit for commit in since if commit.named or _shares_a_file(landing, commit.paths)]
    # For each commit that made a part of the change, or made it again, the parts that it made.
    parts = {commit: {commit} for commit in [*landed, *made]}
    gone: dict[str, Commit] = {}
    for commit in later[-FIRST_LOOK:]:
        undone = history.undone_by(commit)
        lost = {part for other in undone & parts.keys() for part in parts[other]}
        if back := {
            part for part in gone if gone[part].id in undone or history.repeats(commit.id, part)
        }:
            parts[commit.id] = back
            gone = {part: gone[part] for part in gone if part not in back}
        elif lost and (commit.named or not _is_a_step_of_other_work(commit, history)):
            gone |= dict.fromkeys(lost, commit)
    if not gone:
        return None
    own = landed if gone.keys() & landed else made
    last = min(gone.values(), key=lambda commit: commit.age)
    return Revert(
        task_id=landing.task_id,
        commit=last.id,
        reason=last.reason,
        commits=[commit for commit in own if commit in gone],
        is_partial=bool(
            net_delta(history.deltas([commit for commit in own if commit not in gone]))
        ),
    )


def _is_a_step_of_other_work(commit: Commit, history: History) -> bool:
    """Return whether a later task has this among other commits, as it may to move some code."""
    near = history.just_after(commit.id, _LONGEST_LANDING)
    for landing in Landing.objects.filter(commit__in=near).exclude(how=LandingMethod.DIRECT):
        steps = (
            _commits_on_main(landing)
            if landing.how == LandingMethod.REBASE
            else _commits_on_branch(landing)
        )
        if commit.id in steps:
            return not all(map(history.undone_by, filter(None, map(history.commits.get, steps))))
    return False


def _reset(landing: Landing, main: Base) -> Revert:
    return Revert(
        task_id=landing.task_id,
        reason=f"{main.name} is at {main.commit[:12]}, which does not have the change",
        commits=_commits_on_main(landing),
        clone=current_workspace().clone,
    )


def _arrived_again(landing: Landing, main: Base) -> Landing | None:
    """Return where a rewritten main has the change of a landing whose commit it has dropped."""
    moved, history = copy(landing), _history(*main.tips)
    moved.pk, moved._state.adding = None, True
    head = landing.head and git.resolve(landing.head)
    if found := head and arrival(head, main, [landing.base]):
        moved.commit, moved.how, moved.base = found
        return moved
    # Its branch may be gone, or rest on other commits that were dropped.
    since = history.since(git.merge_base(landing.commit, *main.tips))
    later = [commit for commit in since if _shares_a_file(landing, commit.paths)][-FIRST_LOOK:]
    for own in filter(None, [_commits_on_main(landing), _commits_on_branch(landing)]):
        copies = [next((c for c in later if history.repeats(c.id, commit)), None) for commit in own]
        if all(copies):
            moved.commit = min(filter(None, copies), key=lambda commit: commit.age).id
            moved.how = LandingMethod.REBASE if len(own) > 1 else LandingMethod.SQUASH
            return moved
    return None


def _is_restored(revert: Revert, main: Base) -> bool:
    """Return whether no revert is found because it is over, and not because it is out of sight."""
    if not revert.commit:  # Another clone may have yet to fetch the reset.
        return revert.clone == current_workspace().clone
    history = _history(*main.tips)
    if revert.commit not in history.commits:
        return revert.commit in _dropped(main)
    return any(
        revert.commit in history.undone_by(commit) or history.repeats(commit.id, revert.commits[-1])
        for commit in history.since(revert.commit)
        if commit.paths & history.commits[revert.commit].paths
    )
