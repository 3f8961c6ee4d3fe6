"""Trial merges, made in a throwaway object directory so that the repository is untouched."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tasks.git import git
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
        """Merge each pair of commits, all in one git process."""
        options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
        asked = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs)
        answers = git("merge-tree", *options, stdin=asked, objects=self.objects).split("\0\0")[:-1]
        merges = []
        for pair, answer in zip(pairs, answers, strict=True):
            status, tree, *files = answer.split("\0")
            # Git moves a file that is in a folder's way to `name~<commit>`.
            files = [one.removesuffix(f"~{pair[0]}").removesuffix(f"~{pair[1]}") for one in files]
            merges.append(Merge(*pair, tree, status == "1", sorted(set(files))))
        return merges

    def hunks(self, merge: Merge, path: str) -> list[Hunk]:
        """Both sides of each conflict in a file. A binary, deleted or moved file has none."""
        text = git("cat-file", "blob", f"{merge.tree}:{path}", ok=(0, 128), objects=self.objects)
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
