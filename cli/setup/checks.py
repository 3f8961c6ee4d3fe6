"""Guessing a project's test command from its files."""

import re
from pathlib import Path

# In order: a file, what it must hold, and the command.
_SIGNS = [
    *(
        (name, r"(?m)^test\s*:(?!=)", "make test")
        for name in ("Makefile", "makefile", "GNUmakefile")
    ),
    ("package.json", r'"test"\s*:\s*"(?![^"]*\\"Error: no test)', "npm test"),
    # Not unittest, which passes when it finds no test.
    ("pyproject.toml", "", "python3 -m pytest"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
]


def likely_check(root: Path) -> str:
    for name, sign, command in _SIGNS:
        if (root / name).is_file() and re.search(sign.encode(), (root / name).read_bytes()):
            return command
    return ""
