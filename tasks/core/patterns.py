"""Matching paths against gitignore-style entries."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from tasks.core.errors import Refusal
from tasks.core.privacy import mask

_PATTERN_LIMIT = 4096  # the longest path that Linux takes
_MOST_CHOICES = 1000

# The files that say what a project depends on: manifests, lock files and versions of tools.
DEPENDENCY_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.y*ml", "*.lock.json"),
    *("package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", "deno.json", "deno.jsonc"),
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pylock*.toml", "environment.y*ml"),
    *("*requirements*.txt", "**/requirements/*.txt", "constraints*.txt"),
    *("*requirements*.in", "**/requirements/*.in", "constraints*.in"),
    *("Cargo.toml", "go.mod", "go.sum", "go.work", "Gemfile", "*.gemspec", "composer.json"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "build.sbt", "libs.versions.toml"),
    *("*.csproj", "*.fsproj", "Directory.Packages.props", "vcpkg.json", "conanfile.*"),
    *("mix.exs", "pubspec.yaml", "Package.swift", "Package.resolved", "Podfile", ".gitmodules"),
    *(".tool-versions", ".nvmrc", ".python-version", "mise.toml"),
)


def matching(entries: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Return the paths that the entries match, in order. A later `!entry` takes paths out."""
    paths, found = list(paths), set[str]()
    for line in (line for entry in entries for line in _git_lines(entry)):
        hits = set(_hits(line, paths))
        found = found - hits if line.startswith("!") else found | hits
    return [path for path in paths if path in found]


def outside(entries: Iterable[str], paths: Sequence[str]) -> list[str]:
    """Return the paths that the entries do not match, in order."""
    inside = set(matching(entries, paths))
    return [path for path in paths if path not in inside]


def unmatched(entries: Iterable[str], paths: Sequence[str]) -> list[str]:
    """Return the entries that match no path, such as a system's name or a typing mistake."""
    return [
        entry for entry in entries if not any(any(_hits(line, paths)) for line in _git_lines(entry))
    ]


def check_entries(entries: Iterable[str]) -> None:
    """Refuse an entry that cannot be read as a pattern."""
    matching(entries, [])


def without_braces(entry: str) -> list[str]:
    """Return `a.py` and `b.py` for `{a,b}.py`, which git would take for one name."""
    entries = [""]
    for place, part in enumerate(re.split(r"(?<!\\)\{([^{},]*+,[^{}]*+)\}", entry, maxsplit=2)):
        choices = [choice.strip() for choice in part.split(",")] if place % 2 else [part]
        entries = [start + choice for start in entries for choice in choices][:_MOST_CHOICES]
    return entries


def split_entries(typed: str) -> list[str]:
    """Split a list of entries at its commas, except those in brackets or after a backslash."""
    parts = re.findall(r"(?s)(?:\\.|\[[^\[\]]*+\]|\{[^{}]*+\}|[^,])++", typed)
    return [entry for part in parts if part.strip() for entry in without_braces(part.strip())]


def takes_out(entry: str) -> bool:
    return entry.strip().startswith("!")


def from_the_root(entry: str) -> str:
    """Return `src/a.py` for `./src/a.py` or `/src/a.py`."""
    return entry.strip().removeprefix("./").lstrip("/")


def as_file_and_folder(entry: str) -> list[str]:
    """Return the entry as a file's path and as a folder's, since a folder may have no slash."""
    return [path := from_the_root(entry), f"{path.rstrip('/')}/*"]


def fixed_start(entry: str) -> str:
    """Return how every path that the entry matches begins, or "" if it can match anywhere."""
    is_anchored = "/" in entry.strip().rstrip("/")
    return re.split(r"[*?\[\\]", from_the_root(entry))[0] if is_anchored else ""


def _git_lines(entry: str) -> list[str]:
    """Return the lines of a gitignore file that mean what a person means by `entry`."""
    if len(entry) > _PATTERN_LIMIT:
        message = f"A path pattern is over the limit of {_PATTERN_LIMIT} characters."
        raise Refusal("limit_exceeded", message)
    negation = "!" if takes_out(entry) else ""
    pattern = entry.strip().removeprefix("!")
    pattern = "**" if pattern in (".", "./", "/") else re.sub(r"^\./", "/", pattern)
    pattern = re.sub("^#", r"\\#", pattern)
    # Brackets are a set of characters to git, and part of the name in `app/[user-id]/page.tsx`.
    readings = dict.fromkeys([pattern, re.sub(r"(?<!\\)\[", r"\\[", pattern)])
    if lines := [negation + reading for reading in readings if _matcher(negation + reading)]:
        return lines
    raise Refusal(
        "invalid_pattern",
        f"{mask(entry)[:200]!r} is not a valid path pattern. Write it as in a .gitignore file, "
        "such as src/auth/ or *.sql.",
    )


def _hits(line: str, paths: Iterable[str]) -> Iterator[str]:
    matches = _matcher(line)
    # To the library, no folder has a line break in its name.
    return (path for path in paths if matches and matches(path.replace("\n", "\r")))


@lru_cache
def _matcher(line: str) -> Callable[[str], bool] | None:
    """Return the test of a path against the line, or None if the line is no pattern."""
    # These are slow to import, and most commands match nothing.
    import re2  # type: ignore[import-untyped]
    from pathspec import PathSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    with (
        suppress(ValueError, re.error, re2.error, FutureWarning),
        warnings.catch_warnings(action="error"),
    ):
        # RE2, since Python's own engine takes minutes over a pattern with a dozen stars.
        spec = PathSpec.from_lines(GitIgnoreSpecPattern, [line.removeprefix("!")], backend="re2")
        return None if line == "!" else spec.match_file
    return None
