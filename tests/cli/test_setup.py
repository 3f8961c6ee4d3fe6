"""`fairway setup`, in repositories that have settings of their own."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cli.setup.clients import CLIENTS
from tests.support.cli import Cli
from tests.support.git import Repo
from tests.support.hooks import hook
from tests.support.paste import paste

OWN = {
    "AGENTS.md": "# Rules\r\n\r\nBe kind.\r\n",
    "CLAUDE.md": "Über all.\n",
    ".mcp.json": '{\n\t"mcpServers": {\n\t\t"other": {\n\t\t\t"command": "ö"\n\t\t}\n\t}\n}\n',
    ".claude/settings.json": "\ufeff"
    + json.dumps({"env": {}, "hooks": {"Stop": [{"hooks": [{"command": "say"}]}]}}, indent=4)
    + "\n",
    ".codex/config.toml": '# Mine\nmodel = "a"  # why\n\n[mcp_servers.other]\ncommand = "b"\n',
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    repo = Repo.create(tmp_path / "shop")
    repo.commit({"Makefile": "test:\n\ttrue\n"})
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    return repo


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in found if not path.is_symlink()
    }


def doctor(name):
    checks = json.loads(Cli().text("doctor", "--json").out)["checks"]
    return next(check for check in checks if check["name"] == name)


@pytest.mark.slow
def test_one_command_makes_a_repository_ready_and_its_advice_works(project):
    fairway, before = Cli(), files(project.path.parent)
    assert "Nothing was written" in fairway.text("setup", "claude", "codex", "--dry-run").out
    assert files(project.path.parent) == before

    said = fairway.text("setup", "Claude", "codex").out
    config = tomllib.loads((project.path / ".fairway/config.toml").read_text())
    assert (config["gates"]["review"], config["checks"]) == (
        "independent",
        [{"name": "tests", "run": "make test"}],
    )
    assert "under /hooks" in said
    assert doctor("codex")["outcome"] == "warn"
    subprocess.run(
        said.partition("has them:")[2].partition("\n\n")[0],
        shell=True,
        check=True,
        capture_output=True,
    )
    assert project.git("status", "--porcelain") == ""
    assert [doctor(name)["outcome"] for name in ("claude", "codex")] == ["pass", "pass"]

    written = files(project.path.parent)
    assert {one["change"] for one in fairway("setup")["files"]} == {"unchanged"}
    assert files(project.path.parent) == written
    assert (
        "codex --no-daemon --add-dir"
        in fairway.text("worktree", "add", "a", "--role", "builder").out
    )

    (project.path / ".mcp.json").unlink()
    assert (doctor("claude")["ok"], doctor("claude")["command"]) == (False, "fairway setup claude")


def test_the_sandbox_is_opened_to_the_store_and_commits_and_no_trust_is_granted(project):
    Cli()("setup", "claude", "codex")
    codex = tomllib.loads((project.path / ".codex/config.toml").read_text())
    roots = [
        str(Path(one).relative_to(project.path))
        for one in codex["sandbox_workspace_write"]["writable_roots"]
    ]

    assert roots == [
        ".git/fairway",
        ".fairway/recipes",
        ".ade/artifacts/packs",
        ".git/objects",
        ".git/refs/heads",
        ".git/logs",
    ]
    assert set(codex) == {"mcp_servers", "sandbox_workspace_write"}
    assert set(json.loads((project.path / ".claude/settings.json").read_text())) == {
        "hooks",
        "sandbox",
    }


def test_it_keeps_what_was_there_and_remove_gives_it_back(project):
    project.commit(OWN)
    (project.path / ".mcp.json").chmod(0o600)
    fairway, before = Cli(), files(project.path)
    assert fairway("setup")["clients"] == ["claude", "codex"]

    after = files(project.path)
    for name in ("AGENTS.md", "CLAUDE.md", ".codex/config.toml"):
        assert after[name].startswith(before[name])
    assert after["AGENTS.md"].count(b"\n") == after["AGENTS.md"].count(b"\r\n")
    assert len(json.loads(after[".claude/settings.json"])["hooks"]["Stop"]) == 2
    assert (project.path / ".mcp.json").stat().st_mode & 0o777 == 0o600

    fairway("setup", "claude", "--remove")
    assert b"fairway next" in files(project.path)["AGENTS.md"]
    fairway("setup", "--remove")
    assert {
        name: text for name, text in files(project.path).items() if ".fairway" not in name
    } == before


def everything(folder):
    """Each file and folder, and git's too, apart from the workspace."""
    paths = {str(path.relative_to(folder)): path for path in folder.rglob("*")}
    return {
        name: path.is_file() and path.read_bytes()
        for name, path in paths.items()
        if not name.startswith((".fairway", ".git/fairway"))
    }


@pytest.mark.parametrize(
    "found",
    [
        {},
        {"AGENTS.md": "", "CLAUDE.md": "", ".mcp.json": "{}", ".codex/config.toml": "\n"},
        {
            "AGENTS.md": "Mixed\r\nends\nand no last one",
            ".claude/settings.json": '{"hooks":{"Stop":[]},"a":[1.50, "\\u00e9"]}',
            ".codex/config.toml": "\n[sandbox_workspace_write]\nwritable_roots = [ ]\n\n\n",
            ".mcp.json": '{"mcpServers": {"fairway": {"command": "my-fairway"}}}',
            ".git/info/exclude": b"caf\xe9",
        },
        {".git/info/exclude": "/.fairway/junit.xml\n"},
    ],
    ids=["nothing", "empty files", "odd files", "excluded already"],
)
def test_remove_leaves_the_repository_as_setup_found_it(project, found):
    shutil.rmtree(project.path / ".git/info")
    (project.path / ".codex").mkdir()
    project.write({"Makefile": "test:\n\tpytest\n"} | found)
    fairway, before = Cli(), everything(project.path)
    fairway("setup", "claude")
    fairway("setup", "claude", "codex")
    assert b"junit.xml" in (project.path / ".git/info/exclude").read_bytes()

    fairway("setup", "codex", "--remove")
    fairway("setup", "--remove")
    assert everything(project.path) == before


def test_remove_keeps_what_was_added_since_setup(project):
    project.write({"Makefile": "test:\n\tpytest\n", ".mcp.json": '{"a":1}', "AGENTS.md": "Old\n"})
    project.write({".git/info/exclude": "old\n"})
    Cli()("setup", "claude")
    for name in (".git/info/exclude", "AGENTS.md"):
        (project.path / name).write_text((project.path / name).read_text() + "new\n")
    servers = project.path / ".mcp.json"
    servers.write_text(servers.read_text().replace('"a": 1', '"a": 2'))
    Cli()("setup", "claude")

    Cli()("setup", "--remove")
    assert json.loads(servers.read_text()) == {"a": 2}
    assert (project.path / "AGENTS.md").read_text() == "Old\n\nnew\n"
    assert (project.path / ".git/info/exclude").read_text() == "old\nnew\n"


def hook_commands(file):
    events = json.loads(file.read_text())["hooks"].values()
    return [hook["command"] for groups in events for group in groups for hook in group["hooks"]]


@pytest.mark.slow
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_an_earlier_releases_hooks_are_replaced_and_an_edited_one_stays(project, client):
    Cli()("setup", client)
    file, edited = project.path / CLIENTS[client].hooks_file, f"nice fairway hook {client}"
    commands = hook_commands(file)
    older = file.read_text().replace(commands[0], edited, 1)
    file.write_text(older.replace(commands[0], f"fairway hook {client}"))
    assert (doctor(client)["ok"], doctor(client)["command"]) == (False, f"fairway setup {client}")

    Cli()("setup", client)
    assert hook_commands(file) == [edited, *commands[1:]]


@pytest.mark.parametrize("installed", ["", "#!/bin/sh\nexit 2\n"], ids=["missing", "broken"])
def test_a_hook_fails_for_nobody_who_lacks_fairway(project, tmp_path, installed):
    Cli()("setup", "claude")
    if installed:
        (tmp_path / "fairway").write_text(installed)
        (tmp_path / "fairway").chmod(0o755)
    [command] = set(hook_commands(project.path / ".claude/settings.json"))
    done = subprocess.run(command, shell=True, env={"PATH": str(tmp_path)}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_hook_does_nothing_in_a_teammates_fresh_clone(project, tmp_path):
    Cli()("setup", "claude")
    project.commit()
    project.git("clone", ".", clone := tmp_path / "clone")
    before = sorted(clone.rglob("*"))
    assert [hook(event, clone) for event in ("SessionStart", "PreToolUse", "Stop")] == [None] * 3
    assert sorted(clone.rglob("*")) == before


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".claude/settings.json", '{"a": 1,}', "line 1"),
        (".claude/settings.json", '{"a": 1, "a": 2}', "the key 'a' twice"),
        (".claude/settings.json", '{"hooks": []}', "hooks is not a table"),
        (".claude/settings.json", '{"hooks": {"Stop": ["say"]}}', "needs a list of hooks"),
        (".mcp.json", "[]", "not a JSON object"),
        (".mcp.json", b"\xff\xfe{\0}\0", "not UTF-8"),
        (".mcp.json", r'{"a": "\ud800"}', "surrogates not allowed"),
        (".codex/config.toml", "a = {b = 1, b = 2}", "already exists"),
        (".codex/config.toml", "[half", "line 1"),
        (".codex/config.toml", "a = 1\n[b]\nc = 1\nc = 2\n", "already exists"),
        (".codex/config.toml", "[sandbox_workspace_write]\nwritable_roots = 3", "not a list"),
        (".codex/config.toml", 'mcp_servers.a.command = "a"\nmodel = "b"\n', "would move"),
        ("AGENTS.md", "<!-- fairway:start -->\nMine", "fairway:end"),
    ],
)
def test_a_malformed_file_is_refused_and_nothing_is_changed(project, name, text, cause):
    project.write({name: text})
    before = files(project.path)
    error = Cli()("setup", "claude", "codex", status=1)
    assert (name in error["message"], cause in error["message"]) == (True, True), error
    assert files(project.path) == before


@pytest.mark.slow
def test_comments_in_a_list_stay_and_ignored_settings_get_their_own_advice(project):
    listed = '[sandbox_workspace_write]\nwritable_roots = [\n  "/cache",  # Mine\n]\n'
    project.commit({".codex/config.toml": listed, ".gitignore": ".mcp.json\n"})
    said = Cli().text("setup", "claude", "codex").out

    assert "# Mine" in (project.path / ".codex/config.toml").read_text()
    assert "Git ignores .mcp.json" in said
    assert ".mcp.json" not in said.partition("has them:")[2]
    assert "[worktrees] copy" in doctor("claude")["detail"]


def test_a_bare_repository_is_set_up_from_a_worktree(project, tmp_path):
    project.git("clone", "--bare", ".", bare := tmp_path / "bare.git")
    assert Cli()("-C", bare, "setup", "claude", status=1)["code"] == "bare_repository"
    Cli()("-C", Repo(bare).worktree("work").path, "setup", "claude")
    assert (tmp_path / "worktree-work/AGENTS.md").exists()


def test_links_are_followed_only_inside_the_repository(project, tmp_path):
    project.write({"AGENTS.md": "Rules\n"})
    (project.path / "CLAUDE.md").symlink_to("AGENTS.md")
    (tmp_path / "dotfiles").mkdir()
    (project.path / ".codex").symlink_to(tmp_path / "dotfiles")

    assert Cli()("setup", "codex", status=1)["code"] == "outside_repository"
    Cli()("setup", "claude")
    assert "@AGENTS.md" not in (project.path / "AGENTS.md").read_text()
    assert ((project.path / "CLAUDE.md").is_symlink(), files(tmp_path / "dotfiles")) == (True, {})


@pytest.mark.parametrize(
    ("found", "check"),
    [
        ({"package.json": '{"scripts": {"test": "vitest"}}'}, "npm test"),
        ({"package.json": r'{"scripts": {"test": "echo \"Error: no test specified\""}}'}, ""),
        ({"pyproject.toml": ""}, "python3 -m pytest"),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
    ],
)
def test_a_check_is_proposed_and_an_existing_config_is_left_alone(project, found, check):
    project.write({"Makefile": "test := 1\n"})
    Cli()("init")
    project.write(found)
    before = (project.path / ".fairway/config.toml").read_text()
    proposed = Cli()("setup")["check"]
    assert (check in proposed, bool(proposed)) == (True, bool(check))
    assert (project.path / ".fairway/config.toml").read_text() == before


def test_its_next_steps_lead_to_a_plan(project):
    said = Cli().text("setup", "claude").out
    project.write({"plan.md": "- [ ] Price the basket\n"})
    steps = [line.strip() for line in said.splitlines() if line.startswith("  fairway ")]
    assert steps[:2] == ["fairway import '<your plan>'", "fairway crew --dry-run"]
    assert paste(steps[0], plan="plan.md") == 0
    assert [task["title"] for task in Cli().items("list")] == ["Price the basket"]


def test_the_commit_that_it_suggests_takes_the_check_that_it_asks_for(project):
    config = project.path / ".fairway/config.toml"
    project.commit({".fairway/config.toml": '[fairway]\nproject_name = "shop"\n'})
    Cli()("init")
    said = Cli().text("setup").out
    check, commit = (
        said.partition(lead)[2].partition("\n\n")[0] for lead in (f"{config}:", "has them:")
    )
    config.write_text(config.read_text() + check)
    subprocess.run(commit, shell=True, check=True, capture_output=True)
    committed = tomllib.loads(project.git("show", "main:.fairway/config.toml"))
    assert committed["checks"] == [{"name": "tests", "run": "make test"}]


def test_its_next_steps_work_from_the_folder_that_it_was_called_in(project, monkeypatch):
    monkeypatch.chdir(project.path.parent)
    said = Cli().text("-C", "shop", "setup", "claude").out
    assert f"git -C {project.path} add " in said
    assert f"fairway -C {project.path} worktree add builder" in said
