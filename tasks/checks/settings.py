"""Which of a change's files decide how the checks run, and so could make them pass."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch
from posixpath import basename, normpath

from tasks.config import RequiredCheck
from tasks.diffs.files import Span
from tasks.git import resolve
from tasks.lanes.changes import Changes

_OF_A_RUNNER = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "sitecustomize.py", "noxfile.py"),
    *("tox.ini", "jest.config.*", "vitest.config.*", "vitest.workspace.*", ".mocharc*"),
)
_OF_MAKE = ("Makefile", "makefile", "GNUmakefile")
# These hold much else, so they count only if a changed line has one of the words.
_SHARED = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml", "vite.config.*")
_WORDS = (
    "addopts|testpaths|norecursedirs|python_(files|classes|functions)|filterwarnings|--ignore"
    '|--deselect|"-k|"(pre|post)?test(:[^"]*)?" *:|test(Match|Regex|Path|Name)|exclude *:'
    "|(auto|doc)?tests? *= *false"
)


def changed_check_settings(changes: Changes, checks: Sequence[RequiredCheck]) -> list[str]:
    """Return a test runner's settings, and the scripts that a check's command names."""
    if not checks:
        return []
    commands = [re.findall(r"[^\s;&|()'\"=]+", check.run) for check in checks]
    # A word after the first two, such as a folder or a file of tests, is what is checked.
    scripts = {normpath(word) for words in commands for word in words[:2]}
    runs_make = any("make" in words for words in commands)
    paths, names = changes.in_commits().paths, _OF_A_RUNNER + (_OF_MAKE if runs_make else ())
    found = {path for path in paths if path in scripts or _is_named(path, names)}
    shared = [path for path in paths if _is_named(path, _SHARED)]
    # A landed task's own commits may have been thrown away since.
    if shared and resolve(changes.head) and resolve(changes.merge_base):
        span = Span(changes.merge_base, changes.head)
        options = ("-r", "-z", "--name-only", "--no-ext-diff", "--no-textconv", f"-G{_WORDS}")
        listed = span.git("diff-tree", *options, span.old, span.new, "--", *shared[:100])
        found.update(listed.split("\0")[:-1])
    return sorted(found)


def _is_named(path: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(basename(path), pattern) for pattern in patterns)
