"""A rule that was loosened is a fact, and shows in `catch-up`."""

import pytest
from django.test import Client

from tasks.models import Event, Loosening
from tasks.workspace.config_file import ConfigText, parse_config
from tasks.workspace.rules import loosened_rules
from tests.support.git import Repo
from tests.support.proof import shop

__all__ = ["shop"]

FILE = ".fairway/config.toml"
CHECK = '[[checks]]\nname = "a"\nrun = "make"\n'
ROUTE = '[[review_routes]]\nmatch = "db/"\nreviewer = "data"\n'
REMOVED = "the check a was removed, which ran `make`"


def loosened(old, new):
    return list(loosened_rules(*(parse_config(ConfigText("", text)).config for text in (old, new))))


def told(fairway, *options):
    return [rule["text"] for rule in fairway("catch-up", *options)["loosened"]]


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (CHECK, "", REMOVED),
        (CHECK, CHECK + 'paths = ["a"]', "`paths` of the check a changed from nothing to `a`"),
        (
            CHECK + 'paths = ["a", "b"]',
            CHECK + 'paths = ["a"]',
            "`paths` of the check a changed from `a, b` to `a`",
        ),
        (
            CHECK + 'paths = ["a"]',
            CHECK + 'paths = ["a", "!b"]',
            "`paths` of the check a changed from `a` to `a, !b`",
        ),
        (CHECK + 'junit = "r"', CHECK, "`junit` of the check a changed from `r` to nothing"),
        (CHECK + 'tests = ["t"]', CHECK, "`tests` of the check a changed from `t` to nothing"),
        ("", '[gates]\nreview = "self"', "gates.review changed from `independent` to `self`"),
        ("", '[gates]\nchecks = "none"', "gates.checks changed from `required` to `none`"),
        ("", "[gates]\ngit = false", "gates.git was turned off"),
        (
            "[gates]\nrequire_observed_evidence = true",
            "",
            "gates.require_observed_evidence was turned off",
        ),
        (ROUTE, "", "data is no longer asked to review `db/`"),
        (
            "",
            '[states]\nterminal = ["done", "cancelled", "blocked"]',
            "the state blocked now finishes a task",
        ),
        (
            '[states]\ntransitions = [["todo", "done"]]',
            '[states]\ntransitions = [["todo", "done"], ["blocked", "done"]]',
            "states.transitions now allows `blocked to done`",
        ),
        (
            "[github]",
            '[github]\nreviewers = { me = "data" }',
            "`me` on GitHub may now approve for data",
        ),
    ],
)
def test_a_loosening_is_named_and_its_undoing_is_none(old, new, text):
    assert (loosened(old, new), loosened(new, old)) == ([text], [])


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (
            CHECK,
            CHECK.replace("make", "make || true"),
            "the command of the check a changed from `make` to `make || true`",
        ),
        (ROUTE, ROUTE.replace("data", "builder"), "data is no longer asked to review `db/`"),
        ("", '[packs]\ndir = "src"', "packs.dir changed from `.ade/artifacts/packs` to `src`"),
        (
            "",
            '[review_domain_aliases]\ndata = "builder"',
            "review_domain_aliases.data changed from nothing to `builder`",
        ),
    ],
)
def test_a_change_that_may_go_either_way_is_named(old, new, text):
    assert loosened(old, new) == [text]


def test_a_renamed_check_and_other_settings_loosen_nothing():
    assert loosened(CHECK, CHECK.replace('"a"', '"b"') + "[sync]\nfetch = true") == []


def test_a_rule_that_is_loosened_used_and_put_back_is_told(shop, workspace):
    shop.start().commit({"src/new.py": "BUG\n"})
    before = workspace.config_path.read_text()
    commit = shop.main.commit({FILE: before.replace("sh test.sh", "true '<b>'")})
    shop.builder("check T-1")
    shop.main.commit({FILE: before})

    text = "the command of the check tests changed from `sh test.sh` to `true '<b>'`"
    rule = shop("catch-up")["loosened"][-1]
    assert (rule["text"], rule["commit"]) == (text, commit)
    assert f"  {text} (main at {commit[:12]})\n" in shop.say("catch-up").out
    page = Client(headers={"host": "localhost"}).get("/catch-up/").text
    assert ("Rules loosened" in page, "&lt;b&gt;" in page) == (True, True)


def test_it_is_told_at_once_and_recorded_once_by_the_next_write(fairway, workspace):
    workspace.config_path.write_text(CHECK)
    assert told(fairway) == []
    workspace.config_path.write_text("")
    assert (told(fairway), Event.objects.count()) == ([REMOVED], 0)
    fairway("add", "--title", "x")
    fairway("add", "--title", "y")
    assert (told(fairway), Loosening.objects.count()) == ([REMOVED], 1)

    for text in (CHECK, ""):
        workspace.config_path.write_text(text)
        fairway("add", "--title", "z")
    assert told(fairway) == [REMOVED, REMOVED]


def test_a_sync_with_no_other_news_records_it(fairway, repo):
    repo.commit({FILE: CHECK})
    fairway("sync")
    repo.commit({FILE: ""})
    fairway("sync")
    repo.commit({FILE: CHECK})
    assert told(fairway) == [REMOVED]


def test_an_uncommitted_edit_loosens_nothing(fairway, repo):
    repo.commit({FILE: CHECK})
    fairway("list")
    repo.write({FILE: "[sync]"})
    fairway("add", "--title", "x")
    assert told(fairway) == []


def test_a_write_to_another_store_does_not_use_up_the_news(fairway, workspace, tmp_path):
    workspace.config_path.write_text(CHECK)
    fairway("list")
    workspace.config_path.write_text("")
    fairway("init", "--db", tmp_path / "other.db")
    fairway("add", "--title", "x", "--db", tmp_path / "other.db")
    assert told(fairway) == [REMOVED]


@pytest.mark.slow
def test_clones_that_share_a_store_record_it_once(fairway, repo, tmp_path, new_store, monkeypatch):
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", new_store("postgres", tmp_path))
    repo.commit({FILE: CHECK})
    repo.git("clone", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")

    def write_in_turn():
        for one in (repo, clone, repo, clone):
            fairway("-C", one.path, "add", "--title", "x")

    write_in_turn()
    repo.commit({FILE: ""})
    write_in_turn()
    clone.git("pull")
    write_in_turn()
    assert told(fairway) == told(fairway, "-C", clone.path) == [REMOVED]


def test_it_survives_an_export(fairway, workspace, tmp_path):
    for text in (CHECK, ""):
        workspace.config_path.write_text(text)
        fairway("add", "--title", "x")
    fairway("db", "export", tmp_path / "all.jsonl")
    fairway("db", "restore", tmp_path / "all.jsonl", "--db", tmp_path / "new.db")
    assert told(fairway, "--db", tmp_path / "new.db") == [REMOVED]
