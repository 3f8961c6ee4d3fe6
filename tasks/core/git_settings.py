"""Keeping git from the settings that an agent can write, since a setting can name a program.

Git reads a repository's config from its common folder. Naming that folder in the environment
leaves no moment in which an agent could swap the config for another.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tasks.core.child import ask
from tasks.core.git_folders import common_git_dir, own_git_dir

# The questions that can run a filter, a diff or merge driver, or a program that checks signatures.
MAY_RUN_PROGRAMS = ("status", "hash-object", "diff", "log", "show", "merge-tree")
# These say how a repository and its files are stored and where they come from. None is a program.
_HARMLESS = (
    r"^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol"
    r"|trustctime|checkstat|sparsecheckout|sparsecheckoutcone|excludesfile|attributesfile)"
    r"|extensions\.(objectformat|refstorage|partialclone)"
    r"|remote\.origin\.(url|promisor|partialclonefilter))$"
)


@contextmanager
def trusted_common_dir(
    cwd: Path, project: Path, environment: Mapping[str, str], seconds: float
) -> Iterator[Path]:
    """Yield the GIT_COMMON_DIR for a command in `cwd`. `project` is a folder of the project.

    That is the project's own, unless git would read another config too: a submodule's, a nested
    repository's or a worktree's. Then it is a stand-in, which links to all but the config.
    """
    top = _repository_around(cwd)
    shared = common_git_dir(_repository_around(project)) or common_git_dir(top) or top
    common = common_git_dir(top) or shared
    if common == shared and not _has_worktree_configs(shared):
        yield shared
        return
    # Git takes no extension from an included file, so `config.worktree` is not read by itself.
    included = [shared / "config"] if common == shared else []
    if own_git_dir(top).resolve() == shared:
        included.append(shared / "config.worktree")
    config = [_entry(b"include.path", os.fsencode(file)) for file in included]
    question = ["git", "-C", str(cwd), "config", "-z", "--get-regexp", _HARMLESS]
    for found in ask(question, environment, seconds=seconds).stdout.split(b"\0")[:-1]:
        key, has_value, value = found.partition(b"\n")
        config.append(_entry(key, value if has_value else b"true"))
    with _private_folder(shared) as name:
        # A fetch may write `shallow` anew.
        for entry in {"shallow", *(path.name for path in common.iterdir())} - {"config", "hooks"}:
            Path(name, entry).symlink_to(common / entry)
        Path(name, "config").write_bytes(b"".join(config))
        yield Path(name)


def _repository_around(folder: Path) -> Path:
    return next((top for top in (folder, *folder.parents) if common_git_dir(top)), folder)


def _has_worktree_configs(shared: Path) -> bool:
    config = shared / "config"
    return config.is_file() and b"worktreeconfig" in config.read_bytes().lower()


def _entry(key: bytes, value: bytes) -> bytes:
    quoted = re.sub(rb'["\\]', rb"\\\g<0>", value).replace(b"\n", rb"\n")
    return b'[%s]\n%s = "%s"\n' % (*key.rsplit(b".", 1), quoted)


def _private_folder(shared: Path) -> TemporaryDirectory[str]:
    """Return a temporary folder. A sandbox is open to /tmp, so that is the second choice."""
    try:
        return TemporaryDirectory(prefix="fairway-settings-", dir=shared)
    except OSError:  # This process is in the sandbox itself, or is a user who may only read.
        return TemporaryDirectory()
