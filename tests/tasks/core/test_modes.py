"""Nothing that Fairway makes is more open than what it came from."""

import os
from pathlib import Path

import pytest

from tasks.core.files import replacing, write_file
from tasks.core.modes import PRIVATE, limit_for
from tests.support.proof import shop

__all__ = ["shop"]


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(
    ("parent", "repository", "beside", "elsewhere"),
    [
        (0o755, 0o755, None, None),
        (0o711, 0o755, None, None),
        (0o755, 0o700, 0o700, 0o700),
        (0o755, 0o711, 0o700, 0o700),
        (0o700, 0o755, None, 0o700),
        (0o750, 0o755, None, 0o2750),
        (0o755, 0o770, 0o2770, 0o2770),
        (0o700, 0o770, 0o2770, 0o700),
    ],
)
def test_the_limit_follows_each_folder_on_the_way(tmp_path, parent, repository, beside, elsewhere):
    (source := tmp_path / "home" / "shop").mkdir(parents=True)
    source.chmod(repository)
    source.parent.chmod(parent)
    places = (source / "trees", source.parent / "trees", tmp_path / "trees")
    limits = [limit_for(place, [source]) for place in places]
    assert [limit and limit.mode for limit in limits] == [None, beside, elsewhere]


def test_a_replaced_file_keeps_its_mode_and_a_private_one_starts_private(tmp_path):
    write_file(file := tmp_path / "file", "one")
    assert mode(file) == 0o644
    file.chmod(0o640)
    write_file(file, "two")
    assert mode(file) == 0o640
    with replacing(file, PRIVATE) as draft:
        assert mode(draft) == 0o600
    assert mode(file) == 0o600


def test_open_worktrees_are_closed_once_their_repository_is(shop):
    folder = Path(shop("worktree add one --role builder")["path"])
    assert (mode(folder.parent), mode(folder)) == (0o755, 0o755)
    shop.main.path.chmod(0o700)
    shop("sync")
    assert (mode(folder.parent), mode(folder)) == (0o700, 0o700)


def test_a_folder_that_holds_other_things_keeps_its_mode(shop, configure, tmp_path):
    (root := tmp_path / "common" / "theirs").mkdir(parents=True)
    configure(f'[worktrees]\nroot = "{root.parent}"')
    shop.main.path.chmod(0o700)
    folder = shop("worktree add one --role builder")["path"]
    shop("sync")
    assert (mode(root.parent), mode(root), mode(folder)) == (0o755, 0o755, 0o700)


def test_a_copied_file_is_as_closed_as_it_was(shop, configure):
    shop.main.commit({".gitignore": "keys/\nlocal/\n"})
    shop.main.write({"keys/one": "1", "local/a/two": "2"})
    (shop.main.path / "local/link").symlink_to("a/two")
    (shop.main.path / "keys").chmod(0o700)
    (shop.main.path / "local/a/two").chmod(0o640)
    configure('[worktrees]\ncopy = ["keys/one", "local"]')
    folder = Path(shop("worktree add one --role builder")["path"])
    names = ("keys", "keys/one", "local", "local/a/two")
    assert [mode(folder / name) for name in names] == [0o700, 0o644, 0o755, 0o640]
    assert (folder / "local/link").readlink() == Path("a/two")


def test_logs_and_exports_are_private_in_an_open_repository(shop, tmp_path):
    (logs := shop.main.path / ".git/fairway/logs").mkdir(parents=True)
    shop.submitted()
    shop("db export", tmp_path / "all.jsonl")
    shop.builder("run T-1 --artifact", tmp_path / "run.log", "--", "true")
    files = [*logs.iterdir(), tmp_path / "all.jsonl", tmp_path / "run.log"]
    assert (mode(logs), [mode(file) for file in files]) == (0o700, [0o600] * 3)
