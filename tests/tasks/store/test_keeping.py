"""Whatever git does to a checkout, the store and its backups are still there."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tasks.store import copying
from tasks.store.location import LOG_BYTES
from tests.support.cli import FAIRWAY, Cli, at_once, checked, finish, spawn
from tests.support.git import Repo
from tests.support.waiting import eventually

RELEASED = Path(__file__).parents[2] / "released" / "format1"
LINK = Path(".fairway/state.db")
fairway = Cli()


@pytest.fixture
def empty(tmp_path, monkeypatch):
    repo = Repo.create(tmp_path / "shop")
    repo.commit({"README.md": "# Shop\n"}, "Before Fairway")
    monkeypatch.chdir(repo.path)
    return repo


@pytest.fixture
def new(empty):
    """A new workspace with a setting of its own, a task, and a backup."""
    config = Path(fairway("init")["config"])
    config.write_text(config.read_text().replace('prefix = "T"', 'prefix = "SHOP"'))
    fairway("add", "--title", "Kept")
    fairway("db", "backup", ".fairway/backups/monday.db")
    return empty


@pytest.fixture
def older(empty):
    """A workspace as the first release made it."""
    empty.write(
        {
            ".fairway/config.toml": (RELEASED / "config.toml").read_bytes(),
            ".fairway/.gitignore": "*.db\n*.db-*\n/backups/\n",
            LINK: (RELEASED / "sqlite.db").read_bytes(),
            ".fairway/backups/monday.db": (RELEASED / "sqlite.db").read_bytes(),
        }
    )
    empty.commit()
    return empty


@pytest.fixture
def unmoved(older):
    """An older workspace whose store was upgraded where it was."""
    fairway("db", "migrate", "--db", LINK)
    return older


def titles(*options):
    return [task["title"] for task in fairway.items("list", *options)]


def paste(command):
    script = f'fairway() {{ {" ".join(FAIRWAY)} "$@"; }}; {command}'
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)


def store_check():
    return checked(fairway.text("doctor", "--json").out)["checks"][1]


@pytest.mark.parametrize(
    "steps",
    [
        "clean -ffdx",
        "stash --all",
        "add -A; commit -m Fairway; clean -fdx",
        "add -A; commit -m Fairway; checkout HEAD~; clean -fd",
        "add -A; commit -m Fairway; reset --hard HEAD~; clean -fdx; gc --prune=now",
        "clean -fdx; init --separate-git-dir ../elsewhere",
    ],
)
def test_no_git_command_loses_a_fact_a_backup_or_a_setting(new, steps):
    for step in steps.split("; "):
        new.git(*step.split())

    assert fairway("add", "--title", "Next")["id"] == "SHOP-2"
    assert titles() == ["Kept", "Next"]
    home = Path(fairway("init")["config"]).parent
    assert titles("--db", home / "state.db") == ["Kept", "Next"]
    assert titles("--db", home / "backups" / "monday.db") == ["Kept"]
    assert 'prefix = "SHOP"' in (home / "config.toml").read_text()


def test_a_removed_config_is_spoken_of_until_init_puts_it_back(new):
    new.git("clean", "-fdx")
    assert "config.toml is missing" in fairway.text("list").err
    assert fairway("doctor")["checks"][0]["outcome"] == "warn"
    fairway("init")
    assert fairway.text("list").err == ""
    assert new.git("ls-files", "-o", "--exclude-standard").split() == [
        ".fairway/.gitignore",
        ".fairway/config.toml",
    ]


def test_the_old_path_works_as_a_path_before_its_link_is_back_and_after_a_move(new, monkeypatch):
    LINK.unlink()
    assert titles("--db", LINK) == ["Kept"]
    monkeypatch.chdir(new.path.rename(new.path.with_name("moved")))
    with closing(sqlite3.connect(LINK)) as store:
        assert store.execute("SELECT title FROM tasks_task").fetchall() == [("Kept",)]


def test_a_file_in_the_links_place_is_never_a_second_store(new):
    fairway("add", "--title", "Since the backup")
    LINK.unlink()
    shutil.copy(".fairway/backups/monday.db", LINK)

    for command in (["add", "--title", "x"], ["list", "--db", LINK], ["init"]):
        error = fairway(*command, status=1)
        assert error["code"] == "two_stores"
    paste(error["hint"])
    assert titles() == ["Kept", "Since the backup"]
    paste(error["message"].partition("then run: ")[2])
    assert titles() == ["Kept"]


def test_a_vanished_store_is_called_lost_and_its_newest_backup_brings_it_back(new):
    fairway("add", "--title", "Second")
    fairway("db", "backup", ".fairway/backups/a-later-one.db")
    LINK.resolve().unlink()

    error = fairway("add", "--title", "x", status=1)

    assert error["code"] == "store_lost"
    assert error["message"].endswith("/backups/a-later-one.db.")
    paste(error["hint"])
    assert titles() == ["Kept", "Second"]


@pytest.mark.slow
def test_an_older_store_that_git_deleted_is_called_lost_and_init_says_so(unmoved):
    titles()
    unmoved.git("clean", "-fdx")
    assert "is lost" in fairway("list", status=1)["message"]
    assert "its ids start again" in fairway.text("init").err


def test_a_fresh_clone_has_lost_nothing(older, tmp_path):
    older.git("clone", ".", clone := tmp_path / "clone")
    assert fairway("-C", clone, "list", status=1)["hint"] == "fairway init"
    assert fairway("-C", clone, "init")["store"] == str(clone / ".git/fairway/state.db")
    assert Repo(clone).git("ls-files", "-o", "--exclude-standard") == ""


@pytest.mark.slow
def test_the_upgrade_moves_an_older_store_while_other_commands_wait(older):
    outcomes = at_once([["add", "--title", "New"]] * 4)
    assert [outcome.status for outcome in outcomes] == [0] * 4, outcomes
    assert sum("was moved" in outcome.err for outcome in outcomes) == 1
    older.git("clean", "-fdx")
    assert titles().count("New") == 4


@pytest.mark.slow
def test_a_command_that_starts_in_the_middle_of_a_move_waits_for_its_end(older, monkeypatch):
    link, started = copying.link, []

    def start_a_command_and_link(*args):
        started.append(other := spawn("add", "--title", "Meanwhile"))
        eventually(lambda: other.poll() is not None or somebody_waits())
        link(*args)

    def somebody_waits():
        inode = Path(".git/fairway").stat().st_ino
        return re.search(rf"-> FLOCK .*:{inode} ", Path("/proc/locks").read_text())

    monkeypatch.setattr(copying, "link", start_a_command_and_link)
    titles()

    assert finish(*started).status == 0
    assert "Meanwhile" in titles()


@pytest.mark.slow
def test_a_store_that_was_left_in_the_checkout_can_be_moved(unmoved):
    before = titles("--status", "all")
    assert not LINK.is_symlink()
    assert (store_check()["outcome"], store_check()["command"]) == ("warn", "fairway db move")

    assert fairway("db", "move")["moved"]

    assert unmoved.git("ls-files", "-o", "--exclude-standard") == ""
    unmoved.git("clean", "-fdx")
    assert titles("--status", "all") == before
    assert titles("--status", "all", "--db", ".fairway/backups/monday.db") == before
    assert "git clean" not in store_check()["detail"]
    assert not fairway("db", "move")["moved"]


def test_a_store_that_another_program_has_open_is_not_moved(older, monkeypatch):
    monkeypatch.setattr(copying, "IN_USE_SECONDS", 0)
    with closing(sqlite3.connect(LINK)) as other:
        other.execute("SELECT 1 FROM tasks_task").fetchall()
        assert fairway("db", "move", status=1)["code"] == "store_in_use"
    assert not LINK.is_symlink()
    assert fairway("db", "check")["ok"]


def test_a_store_that_the_config_puts_in_the_checkout_is_warned_of(empty):
    empty.write({".fairway/config.toml": '[fairway]\ndb_path = "data/tasks.db"'})
    fairway("init")
    assert "`git clean` can delete it" in store_check()["detail"]
    assert fairway("db", "move", status=1)["code"] == "not_movable"


@pytest.mark.parametrize("content", [b"", b"{}\n" * 2000, None])
def test_only_a_sound_backup_replaces_the_store(new, content):
    sound = Path(".fairway/backups/monday.db").read_bytes()
    Path("bad.db").write_bytes(sound[:50_000] if content is None else content)
    assert fairway("db", "recover", "bad.db", status=1)["code"] == "invalid_backup"
    assert titles() == ["Kept"]


def test_a_backups_path_works_right_after_git_clean_and_takes_no_other_output(new):
    new.git("clean", "-fdx")
    fairway("db", "recover", backup := ".fairway/backups/monday.db")
    error = fairway("run", "SHOP-1", "--artifact", backup, "--", "true", status=1)
    assert error["message"].endswith("it is a backup.")
    assert "`git clean` can delete it" in fairway.text("db", "backup", "here.db").err


def test_the_store_that_a_backup_replaces_is_kept(new):
    fairway("add", "--title", "Since the backup")
    replaced = fairway("db", "recover", ".fairway/backups/monday.db")["replaced"]
    assert (titles(), titles("--db", replaced)) == (["Kept"], ["Kept", "Since the backup"])


@pytest.mark.parametrize(
    "command",
    [
        "run SHOP-1 --artifact {} -- true",
        "packet context SHOP-1 --output {}",
        "pack show project --output {}",
        "recipe extract --task SHOP-1 --name x --output {}",
        "db export {}",
        "db backup {}",
        "db export {} --db .fairway/backups/monday.db",
    ],
)
def test_no_output_takes_the_place_of_the_store_or_the_config(new, command):
    config = Path(".fairway/config.toml")
    before = config.read_bytes()
    for name, file in {"store": LINK.resolve(), "config": config}.items():
        Path(f"soft-{name}").symlink_to(file)
        Path(f"hard-{name}").hardlink_to(file)
    Path("folder").symlink_to(".git/fairway")
    spellings = [LINK, ".git/../.git/fairway/state.db", "folder/state.db-wal", config.absolute()]
    spellings += ["folder/config.toml", *Path().glob("*-store"), *Path().glob("*-config")]

    for path in spellings:
        outcome = fairway.text(*command.format(path).split())
        assert (outcome.status, "error: Cannot write" in outcome.err) == (1, True), path

    assert (titles(), config.read_bytes()) == (["Kept"], before)


@pytest.mark.slow
def test_a_log_that_a_reader_made_grow_shrinks_again(new):
    log = Path(f"{LINK.resolve()}-wal")
    with closing(sqlite3.connect(LINK, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT 1 FROM tasks_task").fetchall()
        for _ in range(6):
            fairway("add", "--title", "Long", "--notes", "word " * 200_000)
        assert log.stat().st_size > LOG_BYTES
        reader.execute("COMMIT")
        for _ in range(2):
            fairway("add", "--title", "Short")
        assert log.stat().st_size <= LOG_BYTES


@pytest.mark.parametrize(
    ("version", "has_it"),
    [
        ("3.40.1", True),
        ("3.44.6", False),
        ("3.45.1", True),
        ("3.50.7", False),
        ("3.51.2", True),
        ("3.51.3", False),
    ],
)
def test_doctor_names_a_sqlite_with_the_wal_reset_bug(new, monkeypatch, version, has_it):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))
    assert ("WAL-reset" in store_check()["detail"]) == has_it
