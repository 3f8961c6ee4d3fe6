"""The documents that a client gives its model by itself, so that a stack need not repeat them.

When in doubt a file is not counted, because a repeat costs less than a missing rule.
"""

import re
from contextlib import suppress
from pathlib import Path

from tasks.core.errors import Refusal
from tasks.core.files import read_file
from tasks.workspace.config import ClientName

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CLAUDE_IMPORT_DEPTH = 4
_CODEX_FILES = ("AGENTS.override.md", "AGENTS.md")
_CODEX_BYTES = 32 * 1024
_IMPORT = re.compile(r"(?<!\S)@([^\s#]+)")
# Claude Code follows no import in a comment, a fence, a code span or an indented block.
_NOT_PROSE = re.compile(
    r"(?ms)<!--.*?(?:-->|\Z)|^ *(```+|~~~+).*?(?:^ *\1|\Z)|`[^`\n]*`|^(?: {4}|\t)[^\n]*"
)
# What `setup` writes. A pack escapes the marks, and may cut the last one off.
_LOOP_GUIDE = re.compile(r"(?s)<\\?!-- fairway:start -->.*?(?:<\\?!-- fairway:end -->|\Z)")


def without_the_loop(document: str) -> str:
    """Return a document without Fairway's guide to the loop, which no step of the crew follows."""
    return _LOOP_GUIDE.sub("", document)


def guides_for_a_step(worktree: Path) -> list[str]:
    """Return the names of the files that have instructions of the project's own."""
    names = ("AGENTS.md", "CLAUDE.md")
    found = [name for name in names if (worktree / name).is_file()]
    return [name for name in found if without_the_loop(_text(worktree / name)).strip()]


def loaded_by(client: str, worktree: Path) -> list[str]:
    """Return the text of each document that the client loads when it starts in this worktree."""
    if client == ClientName.CLAUDE:
        return _loaded_by_claude(worktree.resolve())
    if client == ClientName.CODEX:
        found = [worktree / name for name in _CODEX_FILES if (worktree / name).exists()]
        return [_text(path).encode()[:_CODEX_BYTES].decode(errors="ignore") for path in found[:1]]
    return []


def _loaded_by_claude(root: Path) -> list[str]:
    """Return its own files and their imports. It reads AGENTS.md only if it finds none of those."""
    folders = (root, *root.parents)
    has_own = any((folder / name).exists() for folder in folders for name in _CLAUDE_FILES)
    level = [root / name for name in (_CLAUDE_FILES if has_own else ["AGENTS.md"])]
    texts: dict[Path, str] = {}
    for _ in range(1 + _CLAUDE_IMPORT_DEPTH):
        found = {path: _text(path) for path in _files_within(root, level) if path not in texts}
        texts |= found
        level = [
            path.parent / name
            for path, text in found.items()
            for name in _IMPORT.findall(_NOT_PROSE.sub("-", text))
        ]
    return list(texts.values())


def _files_within(root: Path, paths: list[Path]) -> list[Path]:
    """Return the files in `root`. Claude Code loads any other only if its user has agreed."""
    files = []
    for path in paths:
        with suppress(OSError):  # Any word can follow an @, also one that is too long for a name.
            if path.is_file() and path.resolve().is_relative_to(root):
                files.append(path.resolve())
    return files


def _text(path: Path) -> str:
    try:
        return read_file(path)
    except Refusal:
        return ""
