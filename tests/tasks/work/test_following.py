import pytest

from tests.support.git import Repo


@pytest.mark.parametrize("begun", [True, False])
def test_a_task_follows_its_holder_to_a_branch_that_has_all_its_work(shop, begun):
    tree = shop.start("--must-not-touch", "db/")
    if begun:
        tree.commit({"src/new.py": "new\n"})
    tree.git("switch", "-c", "again")
    assert shop("scope check T-1")["branch"] == "work"
    tree.commit({"db/schema.sql": "two\n"})

    assert shop("scope check T-1", status=1)["branch"] == "again"
    assert (shop.synced(), shop.task()["branch"]) == ([("T-1", "followed")], "again")


def test_a_task_claimed_on_main_follows_the_branch_that_its_holder_makes(shop):
    shop("add --title Work")
    shop.tree = shop.main
    shop.builder("claim T-1")
    shop.main.git("switch", "-c", "work")
    shop.submit()
    assert (shop.task()["branch"], shop.task()["lane"]) == ("work", "work")


@pytest.mark.slow
def test_where_following_is_unsure_each_command_refuses_and_names_the_rebinding(shop):
    shop.approved()
    shop.tree.git("switch", "-c", "again")
    shop.tree.commit({"src/more.py": "more\n"})

    for command in ("scope check T-1", "check T-1", "route review T-1"):
        error = shop(command, status=1)
        assert (error["code"], error["hint"]) == (
            "branch_moved",
            "fairway update T-1 --branch again",
        )
    assert (shop.verdict()["ready"], shop.doubts()["branch"]) == (False, "unknown")
    assert shop("conflicts")["unchecked"][0]["lane"] == "work"
    assert "--branch again" in shop.say("sync").err

    assert shop.paste(error["hint"], at=shop.tree, role="builder").status == 0
    assert shop("scope check T-1")["branch"] == "again"
    assert shop.check("contract")["outcome"] == "pass"
    assert [lane["branch"] for lane in shop("lane list")["items"]] == ["again"]


def test_one_worktree_does_many_tasks_in_turn(shop):
    shop.approved()
    shop("add --title Next")
    shop.tree.git("switch", "-c", "next", "main")
    shop.builder("claim T-2")
    shop.tree.commit({"src/next.py": "next\n"})

    assert shop.builder("check")["task_id"] == "T-2"
    assert (shop.doubts(), shop.synced()) == ({}, [])


@pytest.mark.parametrize("moved", ["worktree", "repository"])
def test_a_move_loses_no_claim_and_no_inbox(shop, moved, monkeypatch):
    shop.start()
    shop("record handoff T-1 --to builder --payload Hello")
    new = shop.main.path.with_name("moved")
    if moved == "worktree":
        shop.main.git("worktree", "move", shop.tree.path, new)
        shop.tree = Repo(new)
    else:
        shop("add --title 'In the main checkout'")
        shop("claim T-2", role="reviewer")
        shop.main = Repo(shop.main.path.rename(new))
        monkeypatch.chdir(new)
        shop.main.git("worktree", "repair")
        assert shop("claim T-2", role="reviewer")["seat"].endswith(str(new))

    assert [item["text"] for item in shop.builder("inbox")["items"]] == ["Hello"]
    assert shop.builder("claim T-1")["seat"].endswith(str(shop.tree.path))


@pytest.mark.parametrize(
    ("has_work", "options", "branch"),
    [(False, "", "work"), (True, "", "mine"), (False, "--fresh", "mine")],
)
def test_a_take_over_names_what_was_left_and_keeps_its_branch(shop, has_work, options, branch):
    head = shop.start().commit({"src/begun.py": ""})
    shop.tree.write({"src/unsaved.py": ""})
    mine = shop.main.worktree("mine")
    if has_work:
        mine.commit({"src/mine.py": ""})

    said = shop.say(f"claim T-1 --take-over --reason Gone {options}", at=mine, role="security").err

    assert f"branch work has 1 commit, up to {head[:12]}" in said
    assert f"uncommitted files in {shop.tree.path}: src/unsaved.py" in said
    assert shop.task()["branch"] == branch
    if branch == "work":
        mine.git(*said.partition("here: git ")[2].split())
        mine.commit({"src/more.py": ""})
        files = shop("scope check T-1")["files"]
        assert [file["path"] for file in files] == ["src/begun.py", "src/more.py"]


def test_a_branch_of_the_same_name_in_another_clone_is_not_the_tasks(shop, workspace, tmp_path):
    shop.start()
    shop.main.git("clone", tmp_path / "origin.git", tmp_path / "other")
    (other := Repo(tmp_path / "other")).git("switch", "-c", "work")
    other.commit({"src/unrelated.py": ""})
    there = f"--db {workspace.db or shop('db check')['store']}"

    assert shop(f"scope check T-1 {there}", at=other, status=1)["code"] == "other_clone"
    assert shop(f"conflicts {there}", at=other)["unchecked"][0]["lane"] == "work"

    shop.submit()
    other.git("pull", "--rebase", shop.main.path, "work")
    other.git("reset", "--hard", "FETCH_HEAD")
    assert shop(f"scope check T-1 {there}", at=other)["files"][0]["path"] == "src/new.py"


def test_a_claim_warns_if_the_worktree_lacks_what_a_dependency_landed(shop):
    behind = shop.main.worktree("behind")
    shop.approved()
    commit = shop.squash()
    shop.synced()
    for task in ("T-2", "T-3"):
        shop(f"add {task} --title Next --dependencies T-1")
    assert f"lacks {commit[:12]}, in which T-1 landed" in shop.say("claim T-2", at=behind).err
    assert shop.say("claim T-3", at=shop.main.worktree("current")).err == ""
