"""The commits of the queue: each task's own change applied in turn, and committed for main."""

from collections.abc import Sequence
from typing import NamedTuple

from tasks import git
from tasks.core.errors import Refusal, suggest
from tasks.core.files import scratch_folder
from tasks.core.git_process import GitError
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few, excerpt, printable
from tasks.git.branches import Base
from tasks.git.merging import OWN_EMAIL, OWN_NAME, Trials, scratch_commit
from tasks.models.landing import Queued
from tasks.verdict.queue import Candidate, Pass, QueueItem
from tasks.work.landing import TRAILER


class Link(NamedTuple):
    """A candidate's change, applied after those before it."""

    candidate: Candidate
    commit: str  # with all that came before it
    tree: str
    earlier: Pass | None = None  # of this very change, after the same tasks


class _Original(NamedTuple):
    """One of a task's own commits."""

    commit: str
    parents: str
    name: str
    email: str
    date: str
    trailers: str
    message: str

    @property
    def author(self) -> dict[str, str]:
        return {"GIT_AUTHOR_NAME": self.name, "GIT_AUTHOR_EMAIL": self.email}


def merge_in_order(
    main: Base, candidates: Sequence[Candidate], passes: dict[str, Pass]
) -> tuple[list[Link], list[QueueItem]]:
    """Return the candidates that merge, and those that conflict or need one that is left out.

    As far as they begin as the earlier `passes` did, nothing is merged again. The commits of the
    other links are only for testing. They have each branch's whole history.
    """
    links: dict[str, Link] = {}
    left_out, tip, squashed = [], main.commit, []
    for candidate in candidates:
        if missing := [other for other in candidate.needs if other not in links]:
            left_out.append(candidate.waiting_for(missing))
            continue
        earlier, change = passes.get(candidate.task.id), (tip, candidate.head, candidate.base)
        if earlier and (earlier.parents[0], earlier.head, earlier.base) == change:
            tip = earlier.commit
            links[candidate.task.id] = Link(candidate, tip, earlier.tree, earlier)
            squashed += [] if candidate.head in earlier.parents else [candidate.head]
            continue
        if squashed and not candidate.base:  # An ordinary merge must see the commits they share.
            tip, squashed = scratch_commit(git.tree_of(tip), [tip, *squashed], "Passed"), []
        merge = Trials(None).apply(tip, candidate.head, candidate.base)
        if merge.clean:
            tip = scratch_commit(merge.tree, [tip, candidate.head], f"Test {candidate.task.id}")
            links[candidate.task.id] = Link(candidate, tip, merge.tree)
            continue
        others = [key for key in links if {*links[key].candidate.paths} & {*merge.files}]
        reason = f"it conflicts with {a_few(others) or main.name} in {a_few(merge.files)}"
        left_out.append(candidate.item(Queued.CONFLICT, reason, tasks=others, files=merge.files))
    return list(links.values()), left_out


class Committer:
    """Makes the commits that can go on main. They have the tested trees.

    `as_user` signs them and runs the hook `commit-msg`, as the user's own git would.
    """

    def __init__(self, main: Base, *, squash: bool, as_user: bool) -> None:
        self._main, self._squash, self._as_user = main, squash, as_user
        question = ("config", "--type=bool", "--get", "commit.gpgsign")
        signs = as_user and git.git(*question, ok=(0, 1)).strip() == "true"
        self._signing = ["--gpg-sign"] if signs else []
        # Git makes no commit without a name and an address.
        stand_ins = {"user.name": OWN_NAME, "user.email": OWN_EMAIL}
        found = git.git("config", "-z", "--get-regexp", r"^user\.(name|email)$", ok=(0, 1))
        own = dict(git.config_entries(found))
        missing = (f"{key}={stand_ins[key]}" for key in stand_ins if not own.get(key, "").strip())
        self._options = [word for setting in missing for word in ("-c", setting)]

    def chain(self, links: Sequence[Link]) -> list[Link]:
        """Return the links with their commits for main, each on the one before."""
        tip, made = self._main.commit, list[Link]()
        for link in links:
            if self._can_keep(link.earlier, tip):
                tip = link.commit
                made.append(link)
                continue
            own = self._own_commits(link.candidate, [other.candidate.head for other in made])
            trailers = [f"{TRAILER}: {link.candidate.task.id}"]
            if self._squash:
                tip = self._squashed(link, tip, own, trailers)
            else:
                parents = [tip, self._branch_to_merge(link, tip, own)]
                tip = self._commit(link.tree, parents, self._message(link, trailers))
            made.append(link._replace(commit=tip))
        return made

    def _can_keep(self, earlier: Pass | None, tip: str) -> bool:
        """Return whether an earlier run has made the commit that is wanted on `tip`."""
        if not earlier or self._as_user:
            return False
        return earlier.parents[0] == tip and self._squash == (len(earlier.parents) == 1)

    def _branch_to_merge(self, link: Link, tip: str, own: list[_Original]) -> str:
        """Return the task's head or, if that would bring in more than its own commits, a copy."""
        brought = git.git("rev-list", link.candidate.head, f"^{tip}", "--").split()
        if {*brought} <= {original.commit for original in own}:
            return link.candidate.head
        copied = self._as_user and self._rebased(own, tip, link.tree)
        return copied or self._squashed(link, tip, own, [])

    def _rebased(self, own: list[_Original], tip: str, tree: str) -> str:
        """Return the last of the commits copied onto `tip`, or "" if that does not give `tree`."""
        for original in own:
            if len(original.parents.split()) != 1:
                return ""
            merge = Trials(None).apply(tip, original.commit, original.parents)
            if not merge.clean:
                return ""
            author = original.author | {"GIT_AUTHOR_DATE": original.date}
            tip = self._commit(merge.tree, [tip], original.message, author)
        return tip if own and git.tree_of(tip) == tree else ""

    def _squashed(self, link: Link, tip: str, own: list[_Original], trailers: list[str]) -> str:
        """Commit the change as one, by its last author and with the credit of every commit."""
        by_email = {
            original.email: original for original in own[::-1] if len(original.parents.split()) == 1
        }
        authors = list(by_email.values())  # The latest comes first.
        credit = [
            *(f"Co-authored-by: {other.name} <{other.email}>" for other in authors[1:]),
            *(line for original in own for line in original.trailers.splitlines()),
        ]
        # Another task's name in a trailer would pass for that task's landing.
        kept = [line for line in credit if not line.lower().startswith(f"{TRAILER.lower()}:")]
        message = self._message(link, [*dict.fromkeys(kept), *trailers])
        return self._commit(link.tree, [tip], message, authors[0].author if authors else None)

    def _own_commits(self, candidate: Candidate, earlier: list[str]) -> list[_Original]:
        """Return the commits that make the task's change, oldest first."""
        shape = "%H%x00%P%x00%an%x00%ae%x00%aI%x00%(trailers:only,unfold)%x00%B%x00"
        below = filter(None, [candidate.base, self._main.commit, *earlier])
        options = ("--reverse", "--topo-order", "--no-commit-header", f"--format={shape}")
        asked = "\n".join([candidate.head, *(f"^{commit}" for commit in below), ""])
        records = git.git("rev-list", *options, "--stdin", stdin=asked).split("\0\n")[:-1]
        return [_Original(*record.split("\0")) for record in records]

    def _message(self, link: Link, trailers: list[str]) -> str:
        task = link.candidate.task
        message = "\n".join([printable(excerpt(task.title)), "", *trailers]).strip() + "\n"
        if not self._as_user:
            return message
        with scratch_folder() as folder:
            (file := folder / "COMMIT_EDITMSG").write_text(message)
            try:
                hook = ("hook", "run", "--ignore-missing", "commit-msg", "--", str(file))
                git.git(*hook)
            except GitError as error:
                raise Refusal(
                    "message_refused",
                    f"The hook commit-msg refused the message for {task.id}, which is its title. "
                    f"Nothing has landed. {error.message}",
                    suggest("update", task.id, title=Placeholder.TITLE),
                ) from None
            return file.read_text(errors="replace")

    def _commit(
        self, tree: str, parents: list[str], message: str, author: dict[str, str] | None = None
    ) -> str:
        lineage = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        words = (*self._options, "commit-tree", *self._signing, tree, *lineage)
        return git.git(*words, stdin=message, variables=author).strip()
