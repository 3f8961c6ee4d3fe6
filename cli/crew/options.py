"""What the two clients' command lines share: the folders that are open, and the user's `args`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cli.setup.clients import store_folders
from recipes.library.finding import FOLDER as RECIPES
from tasks.workspace.current import current_workspace


def open_folders() -> list[Path]:
    """Return where Fairway's commands write in a step. A recipe would change with no review."""
    workspace = current_workspace()
    return [folder for folder in store_folders(workspace) if folder != workspace.path(RECIPES)]


def overridden(options: Mapping[tuple[str, ...], Sequence[str]], args: Sequence[str]) -> list[str]:
    """Return the options that `args` do not replace, and then `args`.

    Each key is an option, followed by the others that take its place.
    """
    kept = ([names[0], *values] for names, values in options.items() if not is_given(names, args))
    return [*(word for words in kept for word in words), *args]


def is_given(names: Sequence[str], args: Sequence[str]) -> bool:
    return any(word.partition("=")[0] in names for word in args)


def values_of(name: str, args: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the values that `args` give an option, and the other words."""
    values, others, words = [], [], iter(args)
    for word in words:
        if word == name:
            values.append(next(words, ""))
        elif word.startswith(f"{name}="):
            values.append(word.partition("=")[2])
        else:
            others.append(word)
    return values, others
