"""Trial merges, made in a throwaway object directory so that the repository is untouched."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tasks.core.files import scratch_folder
from tasks.core.git_process import LARGEST_FILE, GitError, run_git_without_attributes
from tasks.core.privacy import mask
from tasks.git import file_text, git
from tasks.workspace.current import current_workspace

OWN_NAME, OWN_EMAIL = "Fairway", "fairway@localhost"
_FAIRWAY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", OWN_NAME), ("EMAIL", OWN_EMAIL))
}


class Merge(NamedTuple):
    ours: str
    theirs: str
    tree: str
    clean: bool
    files: list[str]  # those in conflict


class Hunk(NamedTuple):
    line: int
    ours: str
    theirs: str


class Trials(NamedTuple):
    objects: Path | None  # With none, the merged trees are kept in the repository.

    def merge(self, pairs: Sequence[tuple[str, str]]) -> list[Merge]:
        """Merge each pair of commits, all in one git process.

        A file that is too large to merge by its lines is a conflict, if both sides changed it.
        """
        options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
        asked = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs)
        try:
            answer = git("merge-tree", *options, stdin=asked, objects=self.objects, frugal=True)
        except GitError as error:
            if error.code != "large_file":
                raise
            large = self._large_files({commit for pair in pairs for commit in pair})
            answer = self._merge_as_binary(large, options, asked)
        answers = answer.split("\0\0")[:-1]
        merges = []
        for pair, answer in zip(pairs, answers, strict=True):
            status, tree, *files = answer.split("\0")
            # Git moves a file that is in a folder's way to `name~<commit>`.
            files = [file.removesuffix(f"~{pair[0]}").removesuffix(f"~{pair[1]}") for file in files]
            merges.append(Merge(*pair, tree, status == "1", sorted(set(files))))
        return merges

    def apply(self, onto: str, head: str, base: str) -> Merge:
        """Apply the change from `base` to `head` to the commit `onto`, whatever their histories.

        With no `base`, that is an ordinary merge.
        """
        if not base:
            return self.merge([(onto, head)])[0]
        # Two children of `base` merge as `--merge-base` would have them, which needs git 2.40.
        ours, theirs = (
            git(
                *("commit-tree", f"{side}^{{tree}}", "-p", base, "-m", side),
                objects=self.objects,
                variables=_FAIRWAY,
            ).strip()
            for side in (onto, head)
        )
        return self.merge([(ours, theirs)])[0]._replace(ours=onto, theirs=head)

    def _large_files(self, commits: set[str]) -> set[str]:
        paths = set()
        for commit in commits:
            listed = git("ls-tree", "-r", "-l", "-z", "--full-tree", commit, objects=self.objects)
            sizes = re.findall(r" (\d+)\t([^\0]*)\0", listed)
            paths |= {path for size, path in sizes if int(size) > LARGEST_FILE}
        return paths

    def _merge_as_binary(self, paths: set[str], options: Sequence[str], asked: str) -> str:
        """Return the output of a `merge-tree` that merges none of `paths` by its lines."""
        # A `?` for each odd byte needs no quoting.
        patterns = [re.sub(rb"[^\w./-]", b"?", path.encode()) for path in paths]
        with scratch_folder() as folder:
            file = folder / "attributes"
            file.write_bytes(b"".join(b"/%s -merge\n" % pattern for pattern in patterns))
            setting = ("-c", f"core.attributesFile={file}")
            found = git(*setting, "check-attr", "-z", "--stdin", "merge", stdin="\0".join(paths))
            # The project's own attributes come before that file's.
            is_overruled = any(value != "unset" for value in found.split("\0")[2::3])
            plain = partial(run_git_without_attributes, project=current_workspace().root)
            run = plain if is_overruled else git
            command, worktree = (*setting, "merge-tree", *options), current_workspace().worktree
            return run(*command, cwd=worktree, stdin=asked, objects=self.objects)

    def hunks(self, merge: Merge, path: str) -> list[Hunk]:
        """Return both sides of each conflict. A binary, large, deleted or moved file has none."""
        text = file_text(merge.tree, path, self.objects) or ""
        if f"< {merge.ours}" not in text:
            return []
        # The whole file, because a hunk may hold a part of a key that starts above it.
        text = mask(text)
        pattern = (
            rf"(?ms)^<{{7,}} {merge.ours}[^\n]*\n(.*?)(?:^\|{{7,}} .*?)?"
            rf"^={{7}}\r?\n(.*?)^>{{7,}} {merge.theirs}"
        )
        found, line, position = [], 1, 0
        for match in re.finditer(pattern, text):
            line += text.count("\n", position, match.start())
            found.append(Hunk(line, match[1], match[2]))
            # Lines are counted as our side has them.
            line, position = line + match[1].count("\n") - 1, match.end()
        return found


@contextmanager
def trials() -> Iterator[Trials]:
    real = git("rev-parse", "--path-format=absolute", "--git-path", "objects")
    with scratch_folder() as objects:
        (objects / "info").mkdir()
        (objects / "info" / "alternates").write_bytes(real.encode())
        yield Trials(objects)


def scratch_commit(tree: str, parents: Sequence[str], message: str) -> str:
    """Make a commit that is not meant for main. The same arguments give the same commit."""
    # Git's walks of history rely on no commit being older than its parents.
    dates = git("rev-list", "--no-walk", "--no-commit-header", "--format=%ct", *parents, "--")
    date = f"@{max(map(int, dates.split()))} +0000"
    variables = _FAIRWAY | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    lineage = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    return git("commit-tree", tree, *lineage, "-m", message, variables=variables).strip()


def joined(commits: Sequence[str]) -> str:
    """Return a commit that has all of these: one of them, or their merge, conflicts and all."""
    if len({*commits}) == 1:
        return commits[0]
    result, *rest = sorted(git("merge-base", "--independent", *commits).split())
    for commit in rest:
        [merge] = Trials(None).merge([(result, commit)])
        result = scratch_commit(merge.tree, [result, commit], "What a task builds on")
    return result
