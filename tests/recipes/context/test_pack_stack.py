import pytest

from recipes.context.stack.giving import start_session
from tasks.workspace.actors import StepActor, new_step_secret
from tests.support.lanes import start_lane


def start(fairway, *args):
    return fairway("session", "start", "--role", "builder", *args)


def layers(stack):
    return [(pack["type"], pack["id"]) for pack in stack["packs"]]


def test_a_stack_is_in_priority_order_and_never_changes(fairway, repo):
    fairway("add", "EPIC", "--title", "Sign-in")
    tree = start_lane(fairway, repo, "a", "--parent", "EPIC", files={"a.py": "ours"})
    repo.commit({"a.py": "theirs"})
    stack = start(fairway, "-C", tree.path)
    order = [("lane", "a"), ("feature", "EPIC"), ("project", "project"), ("conflict", "a")]
    assert layers(stack) == order
    first, *rest = stack["text"].splitlines()
    assert "the earlier pack wins" in first
    headers = [line.split()[2] for line in rest if line.startswith("<!-- ade:pack")]
    assert headers == [f"type={type_}" for type_, _ in order]
    assert fairway.text("session", "context", stack["id"])[1:] == (stack["text"], "")

    tree.commit({"later.py": ""})
    newer = start(fairway, "-C", tree.path)
    assert (newer["id"] != stack["id"], "later.py" in newer["text"]) == (True, True)
    fairway("session", "end", stack["id"])
    again = fairway.text("session", "context", stack["id"])
    assert again.out == stack["text"]
    assert "The lane pack is stale: it has a newer version, 2." in again.err


def test_with_no_lane_the_stack_is_the_project_pack(fairway):
    stack = start(fairway, "--level", "lite")
    assert layers(stack) == [("project", "project")]
    assert stack["text"].count("<!-- section:") == 1


def test_a_task_that_is_not_claimed_yet_is_in_its_sessions_lane_pack(fairway, repo):
    fairway("add", "A", "--title", "x", "--acceptance", "Tokens rotate", "--external-ref", "SHOP-7")
    stack = start(fairway, "-C", repo.worktree("feat/a").path, "--task-id", "a")
    assert layers(stack)[:2] == [("lane", "feat-a"), ("feature", "A")]
    assert "- A: Claim it. `fairway claim A`" in stack["text"]


def test_on_main_the_lane_is_the_tasks_even_if_its_branch_is_gone(fairway, repo):
    tree = start_lane(fairway, repo, "a")
    repo.git("worktree", "remove", tree.path)
    repo.git("branch", "-D", "a")
    assert "The branch a has no commit here" in start(fairway, "--task-id", "A")["text"]


def test_a_session_gets_one_stack(fairway):
    fairway("session", "upsert", "--role", "builder", "--id", "one")
    assert fairway.refused("session", "context", "one")["code"] == "no_stack"
    assert start(fairway, "--session", "one")["id"] == "one"
    assert start(fairway, "--session", "one")["id"] != "one"
    refused = fairway.refused("session", "start", "--role", "builder", "--id", "one")
    assert refused["hint"] == "fairway session context one"


def test_a_refused_start_leaves_no_lane_or_session(fairway):
    args = ("session", "start", "--role", "builder", "--lane", "a", "--task-id", "T-9")
    assert fairway.refused(*args)["code"] == "task_not_found"


def has_a_conflict_pack(fairway, lane):
    return ("conflict", lane) in layers(start(fairway, "--lane", lane))


@pytest.mark.slow
def test_a_stack_asks_git_nothing_about_a_lane_that_it_cannot_meet(fairway, repo, processes):
    start_lane(fairway, repo, "a", files={"src/a.py": "a\n"})
    counts = []
    for other in "bcd":
        start_lane(fairway, repo, other, files={f"src/{other}.py": "new\n"})
        processes.clear()
        assert not has_a_conflict_pack(fairway, "a")
        counts.append(len(processes))

    assert counts[1] == counts[2]


@pytest.mark.slow
def test_a_stack_has_the_conflict_of_a_file_with_a_folder(fairway, repo):
    start_lane(fairway, repo, "a", files={"lib": "a file\n"})
    start_lane(fairway, repo, "b", files={"lib/b.py": "in a folder\n"})

    assert has_a_conflict_pack(fairway, "a")
    assert has_a_conflict_pack(fairway, "b")


def test_a_step_is_sent_the_document_that_its_client_would_load_elsewhere(fairway, repo):
    repo.commit({"AGENTS.md": "Never round a price.\n"})
    assert "Never round" not in start(fairway, "--provider", "codex")["text"]
    step = StepActor.of(new_step_secret("builder", ""))
    assert "Never round" in start_session(step, role="builder", provider="codex").text
