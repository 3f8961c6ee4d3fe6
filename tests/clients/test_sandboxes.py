"""Git and Fairway inside the real clients' sandboxes."""

import subprocess
import tomllib

import pytest

from tests.clients.programs import Codex
from tests.clients.test_real_clients import client, engine, hire, news, shop
from tests.support.git import Repo

pytestmark = pytest.mark.slow

__all__ = ["client", "engine", "shop"]

only_codex = pytest.mark.parametrize("client", [Codex], ids=["codex"], indirect=True)


def run_inside(client, tree, *scripts):
    """Run each script as one command of the agent's, and return what the model heard of each."""
    heard = []

    def builder():
        yield
        for number, script in enumerate(scripts):
            (file := client.home / f"{number}.sh").write_text(script)
            heard.append(news((yield client.shell(f"sh -e {file}"))))

    client.trust(tree.path)
    client.use_its_sandbox()
    client.model.play("builder", builder())
    client.run("builder", tree.path)
    return heard


def at_work(shop):
    tree = hire(shop, "builder")
    shop("add --title Work")
    shop("next", at=tree, role="")
    return tree


def test_it_reaches_the_store_and_not_gits_hooks_or_config(shop, client):
    tree, git_dir = hire(shop, "builder"), shop.main.path / ".git"
    hook, config = git_dir / "hooks/pre-commit", (git_dir / "config").read_text()
    scripts = (f"touch {hook}", f"echo '# More' >> {git_dir}/config", "fairway add --title Inside")

    assert "Added T-1" in run_inside(client, tree, *scripts)[2]
    assert (shop.task()["title"], hook.exists()) == ("Inside", False)
    assert (git_dir / "config").read_text() == config


def test_an_agent_rebases_commits_and_submits(shop, client):
    tree = at_work(shop)
    tree.commit({"src/a.py": "a\n"}, "First")
    tree.commit({"src/same.py": "ours\n"}, "Conflicts")
    tree.commit({"src/b.py": "b\n"}, "Second")
    shop.main.commit({"src/same.py": "theirs\n"})

    heard = run_inside(
        client,
        tree,
        "git rebase main",
        "git rebase --skip",
        "git commit --amend -m Amended; echo c > src/c.py; git add src; git commit -m Third",
        "git rebase --force-rebase main; fairway submit --summary Rebased",
    )
    assert "T-1 is submitted" in heard[-1], heard
    assert tree.git("log", "--format=%s", "main..").split() == ["Third", "Amended", "First"]
    assert shop.task()["commit"] == tree.git("rev-parse", "@")


@only_codex
def test_an_agent_commits_in_a_submodule_of_its_worktree(shop, client, tmp_path):
    Repo.create(library := tmp_path / "library").commit({"a": "a\n"})
    submodule = ("-c", "protocol.file.allow=always", "submodule")
    shop.main.git(*submodule, "add", library, "lib")
    shop.main.commit()
    tree = shop.main.worktree("work")
    tree.git(*submodule, "update", "--init")

    commits = "echo b > lib/a; git -C lib commit -am Inner; git commit -am Outer"
    heard = run_inside(client, tree, commits)
    assert tree.git("log", "-1", "--format=%s") == "Outer", heard
    assert Repo(tree.path / "lib").git("log", "-1", "--format=%s") == "Inner"


@only_codex
def test_a_repository_that_changes_to_reftable_works_after_setup(shop, client):
    migrate = ["git", "refs", "migrate", "--ref-format=reftable"]
    if subprocess.run(migrate, cwd=shop.main.path, capture_output=True).returncode:
        pytest.skip("This git cannot change a repository to reftable")
    assert "fairway setup codex" in shop.say("doctor").out
    shop("setup codex")
    shop.main.commit()
    config = tomllib.loads((shop.main.path / ".codex/config.toml").read_text())
    opened = config["sandbox_workspace_write"]["writable_roots"]
    assert [folder.partition("/.git/")[2] for folder in opened[-2:]] == ["objects", "reftable"]

    tree = at_work(shop)
    shop.main.commit({"src/other.py": "other\n"})
    work = "echo a > src/a.py; git add src; git commit -m First; git rebase main"
    heard = run_inside(client, tree, f"{work}; fairway submit --summary Rebased")
    assert "T-1 is submitted" in heard[0], heard
    assert tree.git("rev-parse", "@^") == shop.main.git("rev-parse", "@")
