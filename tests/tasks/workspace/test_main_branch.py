"""The rules are those that are committed on the main branch."""

import os
import subprocess
from pathlib import Path

import pytest

from tasks.git.branches import main_branch
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_config, current_workspace, deactivate, find_workspace
from tests.support.cli import Cli
from tests.support.git import Repo
from tests.support.proof import shop

__all__ = ["shop"]

FILE = ".fairway/config.toml"
fairway = Cli()


def rules(run="sh test.sh", main="main"):
    return f'[fairway]\nmain_branch = "{main}"\n[[checks]]\nname = "tests"\nrun = "{run}"\n'


def commands():
    """What a new process would run as its checks."""
    deactivate()
    return [check.run for check in find_workspace().config.checks]


def uncommitted():
    return find_workspace().uncommitted_rules


def paste(command):
    subprocess.run(["sh", "-c", command], check=True, capture_output=True, cwd="/")


@pytest.fixture
def main(workspace):
    repo = Repo.create(workspace.root)
    repo.commit({FILE: rules()})
    return repo


def test_an_uncommitted_edit_does_not_pass_a_failing_check(shop, workspace):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop.builder("check T-1", status=1)
    config = workspace.config_path
    config.write_text(config.read_text().replace("sh test.sh", "sh test.sh || true"))

    shop.builder("check T-1", status=1)
    assert not shop.verdict()["ready"]
    doctor, report = shop("doctor")["checks"][0], shop("config validate")
    assert "rules (checks) differ from those on main" in doctor["detail"]
    assert (doctor["outcome"], doctor["command"]) == ("warn", report["command"])

    paste(report["command"])
    shop.builder("check T-1")
    assert shop("config validate")["warnings"] == []


@pytest.mark.parametrize("used", [True, False], ids=["used", "new"])
@pytest.mark.parametrize(
    "text", ["", "[half", "[[check]]", b"\xff", rules("true"), rules("true", main="other")]
)
def test_no_file_changes_the_rules(main, text, used):
    main.git("switch", "-c", "other")
    main.commit({FILE: rules("true", main="other")})
    main.git("switch", "main")
    if used:
        fairway("list")
    main.write({FILE: text})
    assert (commands(), find_workspace().config.fairway.main_branch) == (["sh test.sh"], "main")
    assert uncommitted()
    fairway("add", "--title", "Work goes on")


def test_other_settings_apply_at_once_and_outlast_a_broken_file(main):
    main.write({FILE: rules().replace("]", ']\ntask_id_prefix = "NEW"', 1)})
    assert (fairway("add", "--title", "x")["id"], uncommitted()) == ("NEW-1", None)
    main.write({FILE: "[half"})
    assert fairway("add", "--title", "x")["id"] == "NEW-2"
    assert "Until that is corrected" in fairway.text("list").err
    assert not fairway("doctor", status=1)["checks"][0]["ok"]
    assert not fairway("config", "validate", status=1)["ok"]


@pytest.mark.parametrize(
    ("toml", "keys"),
    [
        ('[gates]\nreview = "none"', ("gates.review",)),
        ('[states]\nterminal = ["done", "blocked"]', ("states.terminal",)),
        ('[review_domain_aliases]\nsecurity = "builder"', ("review_domain_aliases",)),
        ('[[review_routes]]\nmatch = "a"\nreviewer = "b"', ("review_routes",)),
        ('[packs]\ndir = "src"', ("packs.dir",)),
        ('[worktrees]\nsetup = "make"\ncopy = [".env"]', ("worktrees.copy", "worktrees.setup")),
    ],
)
def test_each_rule_waits_for_its_commit(main, toml, keys):
    before = find_workspace().config
    main.write({FILE: rules() + toml})
    assert (find_workspace().config, uncommitted().keys) == (before, keys)
    paste(uncommitted().command)
    assert (find_workspace().config != before, uncommitted()) == (True, None)


def test_only_committed_reviewers_on_github_count(main):
    main.write({FILE: rules() + '[github]\nreviewers = { me = "reviewer" }'})
    assert (find_workspace().config.github.reviewers, uncommitted().keys) == (
        {},
        ("github.reviewers",),
    )


def test_the_path_of_the_store_hides_no_file_until_it_is_committed(shop, workspace):
    shop.start("--must-not-touch", "db/").commit({"db/schema.sql": "two\n"})
    store = workspace.db or shop("db check")["store"]
    config = workspace.config_path
    config.write_text(config.read_text() + '[fairway]\ndb_path = "db/schema.sql"')
    assert "db/schema.sql" in shop.say(f"scope check T-1 --db {store}").out


def test_an_emptied_file_is_put_back_and_not_committed(main):
    main.write({FILE: ""})
    paste(uncommitted().command)
    assert (main.path / FILE).read_text() == rules()


def test_a_deleted_file_changes_nothing(main):
    fairway("list")
    (main.path / FILE).unlink()
    (main.path / ".git/fairway/config.toml").unlink()
    assert commands() == ["sh test.sh"]


def test_another_branch_in_the_main_checkout_changes_nothing(main):
    main.git("switch", "-c", "older")
    main.commit({FILE: "# No checks\n"})
    assert commands() == ["sh test.sh"]
    paste(uncommitted().command)
    assert (commands(), uncommitted()) == (["sh test.sh"], None)

    main.git("switch", "older")
    main.git("worktree", "add", "../trunk", "main")
    assert f"change a rule in {main.path.parent / 'trunk'}," in uncommitted().detail
    paste(uncommitted().command)


def test_an_edit_on_another_branch_is_carried_to_main_and_committed(main):
    main.git("switch", "-c", "feature")
    main.write({FILE: rules("make")})
    paste(uncommitted().command)
    paste(uncommitted().command)
    assert (commands(), uncommitted()) == (["make"], None)


def test_init_in_a_bare_repository_keeps_the_rules(main, tmp_path, monkeypatch):
    main.git("clone", "--bare", ".", tmp_path / "bare.git")
    worktree = Repo(tmp_path / "bare.git").worktree("work")
    worktree.commit({FILE: rules("true")})
    monkeypatch.chdir(worktree.path)
    config = Path(fairway("init")["config"])
    assert commands() == ["sh test.sh"]

    config.write_text(rules("true"))
    paste(uncommitted().command)
    assert (commands(), uncommitted()) == (["sh test.sh"], None)
    assert config.with_name("config.toml.old").read_text() == rules("true")


def test_a_workspace_in_a_subfolder_has_its_own_committed_rules(main, monkeypatch):
    main.commit({f"my app/{FILE}": rules("make")})
    monkeypatch.chdir(main.path / "my app")
    fairway("init")
    main.write({f"my app/{FILE}": rules("true")})
    assert (commands(), find_workspace().config.gates.git) == (["make"], True)
    paste(uncommitted().command)
    fairway("list")
    (main.path / "my app" / FILE).unlink()
    assert commands() == ["true"]


@pytest.mark.parametrize("where", ["loose.toml", ".fairway/loose.toml"])
@pytest.mark.parametrize("is_committed", [True, False])
def test_another_config_file_brings_no_rules(workspace, tmp_path, monkeypatch, where, is_committed):
    repo = Repo.create(workspace.root)
    (repo.commit if is_committed else repo.write)({FILE: rules()})
    repo.write({where: '[dashboard]\nlisten = "127.0.0.1:1"'})
    if where.startswith(".fairway"):
        monkeypatch.chdir(tmp_path)
    config = find_workspace(config=str(repo.path / where)).config
    assert (len(config.checks), config.dashboard.listen) == (1, "127.0.0.1:1")


def test_with_no_committed_config_the_file_counts_until_there_is_one(workspace):
    repo = Repo.create(workspace.root)
    repo.git("commit", "--allow-empty", "-m", "Start")
    repo.write({FILE: rules("one")})
    fairway("list")
    assert (commands(), uncommitted()) == (["one"], None)
    repo.commit()
    repo.write({FILE: rules("two")})
    assert commands() == ["one"]


def test_a_main_branch_of_any_name_is_found_and_can_hand_over(main):
    main.git("branch", "-m", "stable")
    main.commit({FILE: rules(main="stable")})
    main.write({FILE: rules("true", main="nowhere")})
    assert commands() == ["sh test.sh"]
    fairway("list")

    main.commit({FILE: rules("old", main="next")})
    assert commands() == ["old"]
    main.git("switch", "-c", "next")
    main.commit({FILE: rules("new", main="next")})
    assert commands() == ["new"]


def test_the_upstream_counts_while_it_is_ahead(shop, tmp_path):
    shop.main.git("clone", tmp_path / "origin.git", tmp_path / "other")
    other = Repo(tmp_path / "other")
    theirs = other.commit({FILE: rules("theirs")})
    other.git("push")
    shop("list")
    shop.main.git("fetch")
    assert (current_config().checks[0].run, main_branch().commit) == ("theirs", theirs)
    paste(uncommitted().command)
    assert uncommitted() is None

    other.commit({FILE: rules("later")})
    other.git("push")
    ours = shop.main.commit({FILE: rules("ours")})
    shop.main.git("fetch")
    assert (current_config().checks[0].run, main_branch().commit) == ("ours", ours)


def ref_formats():
    """Git has reftable from 2.45."""
    usage = subprocess.run(["git", "init", "-h"], capture_output=True)
    has_reftable = b"ref-format" in usage.stdout + usage.stderr
    return ["loose", "packed", *(["reftable"] if has_reftable else [])]


@pytest.mark.parametrize("refs", ref_formats())
def test_a_long_run_follows_each_commit(workspace, refs):
    repo = Repo(workspace.root)
    repo.git("init", "-b", "main", *(["--ref-format=reftable"] if refs == "reftable" else []))
    repo.commit()
    fairway("list")
    for number in range(4):
        repo.commit({FILE: rules(f"run {number}")})
        if refs == "packed":
            repo.git("pack-refs", "--all")
        assert current_config().checks[0].run == f"run {number}"


def test_a_ref_that_moves_within_one_tick_of_the_clock_is_noticed(main):
    first, second = main.git("rev-parse", "HEAD"), main.commit({FILE: rules("second")})
    fairway("list")
    ref = main.path / ".git/refs/heads/main"
    stat = ref.stat()
    ref.write_text(ref.read_text().replace(second, first))
    os.utime(ref, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert commands() == ["sh test.sh"]


def test_git_is_asked_only_when_main_can_have_moved(main, processes):
    fairway("list")
    main.git("branch", "other")
    main.write({FILE: rules("true")})
    processes.clear()
    assert (commands(), uncommitted().keys, processes) == (["sh test.sh"], ("checks",), [])


@pytest.mark.parametrize("trouble", ["damaged", "unwritable"])
def test_the_cache_is_never_needed(main, trouble):
    cache = main.path / ".git/fairway/state.db-committed"
    cache.parent.mkdir()
    cache.write_bytes(b"\xff{") if trouble == "damaged" else cache.mkdir()
    main.write({FILE: rules("true")})
    fairway("add", "--title", "x")
    assert commands() == ["sh test.sh"]


def test_without_git_the_rules_that_were_last_read_hold(main, monkeypatch):
    fairway("list")
    main.commit()
    main.write({FILE: rules("true")})
    monkeypatch.setenv("PATH", "")
    assert commands() == ["sh test.sh"]


def test_a_write_keeps_the_rules_that_it_began_with(main):
    first = main.git("rev-parse", "HEAD")
    main.commit({FILE: rules("second")})
    fairway("list")
    with write(Actor()):
        (main.path / ".git/refs/heads/main").write_text(first + "\n")
        assert (current_config().checks[0].run, current_workspace().uncommitted_rules) == (
            "second",
            None,
        )
    assert current_config().checks[0].run == "sh test.sh"


def test_a_committed_config_that_is_wrong_is_refused_until_its_fix_is_committed(main):
    main.commit({FILE: "[[check]]"})
    main.write({FILE: rules()})
    error = fairway("list", status=1)
    assert error["message"].startswith(".fairway/config.toml, as it is committed on main: `check`")
    assert fairway("config", "validate", status=1)["command"] == error["hint"]
    assert fairway("doctor", status=1)["checks"][0]["command"] == error["hint"]
    paste(error["hint"])
    fairway("list")


def test_a_config_that_is_a_link_within_the_repository_is_followed(main):
    main.git("mv", FILE, "fairway.toml")
    (main.path / FILE).symlink_to("../fairway.toml")
    main.commit()
    main.write({"fairway.toml": rules("true")})
    assert commands() == ["sh test.sh"]
