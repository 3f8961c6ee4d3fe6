"""Trial merges, made in a throwaway object directory so that the repository is untouched."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tasks.git import GitError, file_text, git
from tasks.git_process import LARGEST_FILE
from tasks.privacy import mask
from tasks.store.scratch import scratch_folder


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
            with self._large_files_as_binary({commit for pair in pairs for commit in pair}) as how:
                answer = git("-c", how, "merge-tree", *options, stdin=asked, objects=self.objects)
        answers = answer.split("\0\0")[:-1]
        merges = []
        for pair, answer in zip(pairs, answers, strict=True):
            status, tree, *files = answer.split("\0")
            # Git moves a file that is in a folder's way to `name~<commit>`.
            files = [one.removesuffix(f"~{pair[0]}").removesuffix(f"~{pair[1]}") for one in files]
            merges.append(Merge(*pair, tree, status == "1", sorted(set(files))))
        return merges

    @contextmanager
    def _large_files_as_binary(self, commits: set[str]) -> Iterator[str]:
        """Yield the setting that has git merge none of these commits' large files by its lines."""
        patterns = set()
        for commit in commits:
            listed = git("ls-tree", "-r", "-l", "-z", "--full-tree", commit, objects=self.objects)
            for size, path in re.findall(r" (\d+)\t([^\0]*)\0", listed):
                if int(size) > LARGEST_FILE:  # A `?` for each odd byte needs no quoting.
                    patterns.add(re.sub(rb"[^\w./-]", b"?", path.encode()))
        with scratch_folder() as folder:
            (file := folder / "attributes").write_bytes(
                b"".join(b"/%s -merge\n" % pattern for pattern in patterns)
            )
            yield f"core.attributesFile={file}"

    def hunks(self, merge: Merge, path: str) -> list[Hunk]:
        """Both sides of each conflict in a file. A binary, large, deleted or moved one has none."""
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
