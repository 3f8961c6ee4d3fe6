"""Merging candidates one after another, as commits that are on no branch."""

from collections.abc import Sequence
from typing import NamedTuple

from tasks import git
from tasks.landing.finding import TRAILER
from tasks.lanes.branches import Base
from tasks.lanes.changes import commit_changes
from tasks.lanes.merging import Trials
from tasks.lanes.structs import some_files
from tasks.models.landing import Queued
from tasks.queue.lineup import Candidate
from tasks.queue.structs import QueueItem
from tasks.text import excerpt, printable


class Link(NamedTuple):
    candidate: Candidate
    commit: str  # with all that came before it
    tree: str


def chain_of(
    main: Base, candidates: Sequence[Candidate], *, squash: bool
) -> tuple[list[Link], list[QueueItem]]:
    """Those that merge, and those that conflict or need one that is not there."""
    links: list[Link] = []
    left_out: list[QueueItem] = []
    # Squashes take their trees from true merges, which know what a stacked branch has in common.
    merged = tip = main.commit
    committer = _missing_identity() if candidates else {}
    for one in candidates:
        ahead = {link.candidate.task.id: link.candidate for link in links}
        if missing := [other for other in one.needs if other not in ahead]:
            left_out.append(one.waiting_for(missing))
            continue
        [merge] = Trials(None).merge([(merged, one.head)])
        if not merge.clean:
            others = [key for key, other in ahead.items() if _touches(other, main, merge.files)]
            reason = (
                f"it conflicts with {some_files(others) or main.name} in {some_files(merge.files)}"
            )
            left_out.append(one.item(Queued.CONFLICT, reason, tasks=others, files=merge.files))
            continue
        merged = _commit(one, merge.tree, [merged, one.head], committer)
        tip = _commit(one, merge.tree, [tip], committer) if squash else merged
        links.append(Link(one, tip, merge.tree))
    return links, left_out


def _touches(other: Candidate, main: Base, files: list[str]) -> bool:
    fork = git.merge_base(other.head, main.commit)
    return bool({*commit_changes(fork, other.head, "").paths} & {*files})


def _commit(one: Candidate, tree: str, parents: list[str], committer: dict[str, str]) -> str:
    """A squash is by the author of the task's last commit, whose work it is."""
    settings = dict(committer)
    if len(parents) == 1:
        author = git.git("rev-list", "-1", "--no-commit-header", "--format=%an%n%ae", one.head)
        settings |= zip(("author.name", "author.email"), author.split("\n"), strict=False)
    options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    message = f"{printable(excerpt(one.task.title))}\n\n{TRAILER}: {one.task.id}\n"
    lineage = [word for parent in parents for word in ("-p", parent)]
    return git.git(*options, "commit-tree", tree, *lineage, stdin=message).strip()


def _missing_identity() -> dict[str, str]:
    """Git makes no commit without a name and an address, so these stand in for any it lacks."""
    return {
        key: value
        for key, value in {"user.name": "Fairway", "user.email": "fairway@localhost"}.items()
        if not git.git("config", "--get", key, ok=(0, 1)).strip()
    }
