import tomllib
from pathlib import Path

import msgspec
import pytest

from tasks.workspace.config import Config
from tasks.workspace.config_file import ConfigText, parse_config
from tests.support.cli import Cli
from tests.support.git import Repo


@pytest.fixture
def anywhere(tmp_path, monkeypatch):
    """The CLI in a folder with no workspace."""
    monkeypatch.chdir(tmp_path)
    return Cli()


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_with_no_workspace_a_command_says_to_run_init_and_creates_nothing(anywhere, tmp_path):
    error = anywhere("list", status=1)
    assert (error["code"], error["hint"]) == ("no_workspace", "fairway init")
    assert anywhere("list", "--db", "typo.db", status=1)["code"] == "no_store"
    assert files(tmp_path) == []


def test_init_writes_the_defaults_and_changes_nothing_the_second_time(anywhere, tmp_path):
    assert anywhere("init", "--name", 'The "shop" {{x}}\\')["created"] is True
    path = tmp_path / ".fairway" / "config.toml"
    config, unknown = parse_config(ConfigText(str(path), path.read_text()))
    assert config.fairway.project_name == 'The "shop" {{x}}\\'
    defaults = Config(fairway=config.fairway)
    defaults.gates = msgspec.structs.replace(defaults.gates, git=False)
    assert (config, unknown) == (defaults, [])
    before = path.read_bytes()
    assert anywhere("init", "--role", "other")["created"] is False
    assert path.read_bytes() == before


def test_every_commented_setting_of_the_new_config_is_real(anywhere, tmp_path):
    anywhere("init", "--role", "a,b")
    path = tmp_path / ".fairway" / "config.toml"
    lines = [line.removeprefix("# ") for line in path.read_text().splitlines()]
    path.write_text("\n".join(line for line in lines if " = " in line or line.startswith("[")))
    assert parse_config(ConfigText(str(path), path.read_text())).unknown_keys == []
    assert set(tomllib.loads(path.read_text())) == set(Config.__struct_fields__)


def test_git_sees_the_config_and_not_the_store(anywhere, tmp_path):
    repo = Repo.create(tmp_path / "repo")
    (repo.path / "deep").mkdir()
    anywhere("-C", repo.path / "deep", "init")
    untracked = repo.git("ls-files", "--others", "--exclude-standard").split()
    assert untracked == [".fairway/.gitignore", ".fairway/config.toml"]


def test_init_on_a_feature_branch_finds_the_main_one(anywhere, tmp_path):
    repo = Repo.create(tmp_path)
    repo.commit()
    repo.git("branch", "-m", "trunk")
    repo.git("checkout", "-b", "feature")
    assert 'main_branch = "trunk"' in Path(anywhere("init")["config"]).read_text()


def test_worktrees_share_the_main_checkouts_store_and_config(fairway, repo):
    worktree = repo.worktree("feature")
    worktree.write({".fairway/config.toml": '[fairway]\ntask_id_prefix = "OWN"', "deep/er/x": ""})
    assert fairway("-C", worktree.path / "deep" / "er", "add", "--title", "x")["id"] == "T-1"
    assert len(fairway.items("list")) == 1


@pytest.mark.parametrize("name", ["shop.git", ".git"])
def test_a_bare_repositorys_worktrees_share_a_store_inside_it(anywhere, tmp_path, name):
    origin = Repo.create(tmp_path / "origin")
    origin.commit()
    origin.git("clone", "--bare", ".", tmp_path / "bare" / name)
    bare = Repo(tmp_path / "bare" / name)
    one, other = bare.worktree("one"), bare.worktree("other")
    assert anywhere("-C", one.path, "init")["store"] == str(bare.path / "fairway" / "state.db")
    anywhere("-C", other.path, "add", "--title", "x")
    assert len(anywhere.items("-C", bare.path, "list")) == 1


def test_config_and_db_can_be_named(fairway, workspace, tmp_path, monkeypatch):
    fairway("add", "--title", "In the workspace")
    monkeypatch.chdir(tmp_path)
    assert len(fairway.items("list", "--config", workspace.config_path)) == 1
    monkeypatch.setenv("FAIRWAY_CONFIG", str(workspace.config_path))
    fairway("init", "--db", "other.db")
    assert fairway.items("list", "--db", "other.db") == []
    assert fairway("list", "--config", "missing.toml", status=1)["code"] == "no_workspace"


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (
            '[coordinator]\nnotification_ack_timeout = "soon"',
            "coordinator.notification_ack_timeout",
        ),
        ('[gates]\nallow_self_review = "maybe"', "gates.allow_self_review"),
        ('[states]\nterminal = ["shipped"]', "`terminal` names 'shipped'"),
        (
            '[[provider_targets]]\ndomain = "a"\ntarget = "b"\ntype = "fax"',
            "provider_targets[0].type",
        ),
        (
            '[[provider_targets]]\ndomain = "a"\ntarget = "b"\ntype = "webhook"',
            "no external notifier",
        ),
        ('[[external_notifiers]]\nname = "a"\ntarget_env = "https://x"', "[0].target_env"),
        ('[review_domain_aliases]\na = "b"\nb = "c"', "aliases.a` names another alias"),
        ("[states]\nterminal = []", "states.terminal"),
        ("[fairway", "line 2"),
    ],
)
def test_a_wrong_value_names_the_file_and_the_key(fairway, configure, workspace, toml, cause):
    configure(toml)
    message = fairway("list", status=1)["message"]
    assert message.startswith(str(workspace.config_path))
    assert cause in message
    assert fairway("config", "validate", status=1)["errors"] == [message]


def test_an_unknown_key_is_only_a_warning(fairway, configure):
    configure('[checkouts]\nroot = ".."\n[[roles]]\nname = "builder"\nbranch = "agent/builder"')
    outcome = fairway.text("list")
    assert (outcome.status, "checkouts, roles[0].branch" in outcome.err) == (0, True)
    assert len(fairway("config", "validate")["warnings"]) == 2
