"""The paths in a plan's list of files, without its verbs, backticks, remarks and line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tasks.core.patterns import without_braces
from tasks.importers.item_text import is_nothing
from tasks.importers.outline import Line
from tasks.workspace.current import current_workspace

_VERB = re.compile(r"[*_]{0,3}([^\W\d][\w/ '()-]{0,40}+)[*_]{0,3}:[*_]{0,3}(?:\s++|$|(?=`))")
_CHANGES = re.compile(
    r"(?i)\b(?:creat|modif|test|delet|add|new|edit|updat|chang|remov|renam|mov|replac|rewrit|exten)"
)
_READS = re.compile(r"(?i)\b(?:read|ref|see)")
_NEGATION = re.compile(r"(?i)\b(?:not?|never|don't)\b")
_TOKEN = re.compile(
    r"`(?P<code>[^`]++)`"
    r"|\[`?(?P<link>[^\]`]{1,500}+)`?\]\([^()]{0,500}+\)"
    r"|(?P<remark>\((?:[^()]|\([^()]{0,200}+\)){0,500}+\)(?!/))"
    r"|(?P<joint>[,;&+→]|->|(?:and|or)(?!\S))"
    r"|(?P<word>(?:\{[^{}\s]{0,200}+\}|(?<=\d),(?=\d)|[^\s,;`])++)"
)
_LOOKS_LIKE_A_PATH = re.compile(
    r"[/\\]|\.[A-Za-z*]\w*+$|^(?:[A-Z][a-z]++(?<=file)|LICENSE|README)$"
)


class ListedPaths(NamedTuple):
    changed: list[str]
    read: list[str]
    unused: list[Line]  # those that name no path, or have a verb that is not known


def listed_paths(values: list[Line]) -> ListedPaths:
    found = ListedPaths([], [], [])
    verb, outer = "", values[0]
    for line in values:
        is_nested = line.indent > outer.indent
        labelled = _VERB.match(line.text)
        text = line.text[labelled.end() :] if labelled else line.text
        follows_a_path = is_nested and not labelled and not _VERB.fullmatch(outer.text)
        if follows_a_path and (" " in text or not _LOOKS_LIKE_A_PATH.search(text.strip("`"))):
            continue  # a remark on the path above it
        if labelled or not is_nested:
            verb, outer = labelled[1] if labelled else "", line
        if not text or is_nothing(text):
            continue
        paths = [path for name in _names(text) for path in without_braces(name)]
        if paths and _READS.search(verb):
            found.read.extend(paths)
        elif paths and (not verb or _CHANGES.search(verb)) and not _NEGATION.search(verb):
            found.changed.extend(paths)
        elif not is_nested:
            found.unused.append(line)
    return found


def _names(text: str) -> Iterator[str]:
    """Yield the paths that start the parts of a list. Words after a path are a remark."""
    in_remark = has_remark = False
    for place, token in enumerate(_TOKEN.finditer(text)):
        if token.lastgroup == "joint":
            in_remark = False
        elif token.lastgroup != "remark" and not in_remark:
            is_code = token.lastgroup == "code"
            path = _bare(token[token.lastgroup or 0], is_code)
            if _is_a_path(path, is_sure=is_code and not has_remark):
                yield path
            elif place or not _CHANGES.match(path):  # A verb may have no colon.
                in_remark = has_remark = True


def _bare(written: str, is_code: bool) -> str:
    """Return `src/a.py` for `src/a.py:12-40`, `src/a.py::test_b` or `src\\a.py#L3`."""
    path = written.strip()
    if not is_code:
        path = re.sub(r"^\*\*([^/].*[^/])\*\*$", r"\1", path.rstrip(".")).strip("\"'“”‘’")
        path = re.sub(r"\\([_*\[\]])", r"\1", path)
    if "://" in path:
        return ""
    path = re.split(r":|#L\d", path, maxsplit=1)[0].replace("\\", "/")
    for top in (current_workspace().worktree, current_workspace().root) if path[:1] == "/" else ():
        path = path.removeprefix(f"{top}/")
    return path


def _is_a_path(path: str, *, is_sure: bool) -> bool:
    first, space, _rest = path.partition(" ")
    if space:  # It is a command, unless a folder comes first.
        return "/" in first and " -" not in path
    return bool(path) and (is_sure or bool(_LOOKS_LIKE_A_PATH.search(path)))
