"""What `make test` would run, read from the Makefile's text. Asking make could run its commands."""

import re
from pathlib import Path
from typing import NamedTuple

_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
_RULE = re.compile(r"(?P<targets>[^\t#:=][^#:=]*)::?(?P<needs>[^#;=]*)(?:;(?P<recipe>.*)|#.*)?")
_ABOUT_TESTS = re.compile("test|check|spec|unit")


class _Rule(NamedTuple):
    needs: list[str]
    recipe: list[str]


class TestTarget(NamedTuple):
    command: str
    lines: list[str]  # the recipes of `test` and of all that it needs
    own_lines: list[str]  # only those of targets that are named for tests


def read_test_target(root: Path) -> TestTarget | None:
    file = next((root / name for name in _NAMES if (root / name).is_file()), None)
    rules = _rules(file.read_text(errors="replace")) if file else {}
    if "test" not in rules:
        return None
    reached = ["test"]
    for target in reached:
        needs = dict.fromkeys(rules[target].needs)
        reached += [need for need in needs if need in rules and need not in reached]
    own = list(filter(_ABOUT_TESTS.search, reached))
    phony = rules[".PHONY"].needs if ".PHONY" in rules else []
    # Make takes a target for up to date if a file or a folder has its name.
    is_shadowed = any((root / target).exists() and target not in phony for target in own)
    return TestTarget(
        "make -B test" if is_shadowed else "make test",
        [line for target in reached for line in rules[target].recipe],
        [line for target in own for line in rules[target].recipe],
    )


def _rules(text: str) -> dict[str, _Rule]:
    rules: dict[str, _Rule] = {}
    current: list[_Rule] = []
    for line in text.replace("\\\n", " ").splitlines():
        recipe = line if line.startswith("\t") else ""
        if found := _RULE.fullmatch(line):
            current = [rules.setdefault(name, _Rule([], [])) for name in found["targets"].split()]
            recipe = found["recipe"] or ""
            for rule in current:
                rule.needs.extend(found["needs"].split())
        for rule in current if recipe.strip() else ():
            rule.recipe.append(recipe.strip().lstrip("@+-"))
    return rules
