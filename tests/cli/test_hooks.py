"""Each event of a client. tests/clients/ checks their shapes against the clients themselves."""

import json
import re
from datetime import timedelta

import pytest
from django.test import Client

from cli.hooks.events import CONTEXT_LIMIT, HookEvent
from recipes.models.packs import SessionStack
from tasks.models import Event, Session
from tests.fairway_site.conftest import read
from tests.support.git import Repo
from tests.support.hooks import context, fed, hook, text_on
from tests.support.paste import paste
from tests.support.proof import shop
from tests.support.tmux import tmux
from tests.support.waiting import eventually

__all__ = ["read", "shop", "tmux"]


@pytest.fixture
def here(shop):
    return shop.start("--must-not-touch", "db/", "--acceptance", "It adds up").path


@pytest.mark.slow
def test_a_session_starts_with_its_brief_and_keeps_its_stack(shop, here):
    first = context(hook("SessionStart", here, source="startup"))
    assert "It adds up" in first
    assert "ade:pack type=lane id=work" in first

    shop.main.commit({"README.md": "Much has changed\n"})
    shop("pack refresh")
    hook("SessionEnd", here)
    for source in ("resume", "compact"):
        again = context(hook("SessionStart", here, source=source))
        assert again.partition("The packs below")[2] == first.partition("The packs below")[2]
    assert "The project pack below has gone stale" in again
    assert "Much has changed" in context(hook("SessionStart", here, source="clear"))
    assert "Much has changed" in context(hook("SessionStart", here, session="another"))
    assert [one["status"] for one in shop("session status")["items"]] == ["active"]


@pytest.mark.slow
def test_a_compacted_conversation_gets_the_task_that_it_has_taken_since(shop, read):
    first = context(hook("SessionStart", shop.main.path, source="startup"))
    tree = shop.start("--acceptance", "It adds up")
    again = context(hook("SessionStart", tree.path, source="compact"))
    assert ("It adds up" in again, "type=lane id=work" in again) == (True, True)

    [session] = shop("session status")["items"]
    assert session["stale_context"] == []
    page = f"/context/stack/?session={session['id']}"
    assert text_on(page) == again
    assert text_on(f"{page}&given={SessionStack.objects.earliest('id').id}") == first
    assert "It was sent its context 2 times" in read(page)


@pytest.mark.slow
def test_a_long_start_is_cut_to_the_limit_and_one_with_no_task_claims_nothing(shop):
    shop.main.commit({"README.md": "Long line of words\n" * 3000, "AGENTS.md": "Rule\n" * 3000})
    tree = shop.start("--notes", "Much to say. " * 2000, "--acceptance", "It is so. " * 400)
    text = context(hook("SessionStart", tree.path))
    assert 8000 < len(text) < 10_000
    assert text == shop("session context", shop("session status")["items"][0]["id"])["text"]
    assert "When it is done, commit, and run:\nfairway submit T-1" in text
    commands = set(re.findall(r"left out\. See `(fairway .*?)`", text))
    assert {"packet", "pack"} <= {command.split()[1] for command in commands}
    assert [paste(command) for command in commands] == [0] * len(commands)

    shop("add --title Ready")
    assert "run: fairway next --as reviewer" in context(
        hook("SessionStart", shop.main.path, role="reviewer")
    )
    assert shop.task("T-2")["status"] == "todo"


CONFIG = ".fairway/config.toml"
PATCH = "*** Begin Patch\n*** Update File: src/app.py\n{}\n@@\n+x\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "given", "is_denied"),
    [
        ("Edit", {"file_path": "{here}/db/schema.sql"}, True),
        ("Write", {"file_path": "src/../db/new/deep.sql"}, True),
        ("Write", {"file_path": "{here}/link/schema.sql"}, True),
        ("Write", {"file_path": "{main}/db/schema.sql"}, True),
        ("NotebookEdit", {"notebook_path": "{here}/db/a.ipynb"}, True),
        ("apply_patch", {"command": PATCH.format("*** Move to: db/app.py")}, True),
        ("apply_patch", {"command": PATCH.format("*** Delete File: db/schema.sql")}, True),
        ("apply_patch", {"command": PATCH.format("+*** Delete File: db/schema.sql")}, False),
        ("Edit", {"file_path": "{here}/src/db.py"}, False),
        ("Edit", {"file_path": "/elsewhere/db/schema.sql"}, False),
    ],
)
def test_only_an_edit_to_a_forbidden_path_is_answered(shop, here, tool, given, is_denied):
    (here / "link").symlink_to("db")
    filled = {key: text.format(here=here, main=shop.main.path) for key, text in given.items()}
    answer = hook("PreToolUse", here, tool_name=tool, tool_input=filled)

    assert bool(answer) == is_denied
    if is_denied:
        assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
        reason = answer["hookSpecificOutput"]["permissionDecisionReason"]
        assert paste(reason.partition("run: ")[2]) == 0


def denied(folder, file, **options):
    answer = hook(
        "PreToolUse", folder, tool_name="Write", tool_input={"file_path": str(file)}, **options
    )
    return answer and answer["hookSpecificOutput"]["permissionDecisionReason"]


def test_an_edit_in_another_checkout_is_denied_with_the_right_path(shop, here, tmp_path):
    main, other = shop.main.path, tmp_path / "other"
    shop.main.git("worktree", "add", "--detach", other)
    (here / "link").symlink_to(main / "src")
    (tmp_path / "alias").symlink_to(main)
    right = f"Edit {here}/src/app.py instead."
    for file in (
        main / "src",
        f"../{main.name}/src",
        "link",
        tmp_path / "alias/src",
        other / "src",
    ):
        assert denied(here, f"{file}/app.py").endswith(right), file
    patch = {"command": PATCH.format(f"*** Move to: {main}/src/app.py")}
    assert right in str(hook("PreToolUse", here, tool_name="apply_patch", tool_input=patch))

    (here / ".env").symlink_to(main / ".env")
    for file in (".env", tmp_path / "notes.md", main / ".git/worktrees/a/COMMIT_EDITMSG"):
        assert denied(here, file) is None, file


def test_a_worktree_inside_the_main_checkout_is_a_checkout_of_its_own(shop):
    shop.main.git("worktree", "add", "--detach", inner := shop.main.path / "trees/inner")
    assert denied(inner, "src/app.py") is None
    assert "is in the main checkout" in denied(inner, "../../src/app.py")


def test_in_the_main_checkout_only_an_agent_whose_task_is_elsewhere_is_stopped(shop):
    main = shop.main.path
    shop("add --title Work --role builder")
    shop("add --title Here --role security")
    assert denied(main, "src/app.py") is None
    folder = shop("next", role="builder")["worktree"]
    shop("claim T-2", role="security")

    assert denied(main, "src/app.py").endswith(f"Edit {folder}/src/app.py instead.")
    assert denied(main, f"{folder}/src/app.py") is None
    for role in ("", "security"):
        assert [denied(main, file, role=role) for file in ("src/app.py", CONFIG)] == [None] * 2


def test_the_config_is_edited_only_for_a_task_that_has_it_as_a_target(shop, here):
    reason = denied(here, CONFIG)
    assert "is not among its target paths" in reason
    assert paste(reason.partition("run: ")[2]) == 0

    shop(f"update T-1 --target-paths {CONFIG}")
    assert denied(here, CONFIG) is None
    assert denied(here, shop.main.path / CONFIG).endswith(f"Edit {here / CONFIG} instead.")


def test_a_heartbeat_is_one_write_a_minute_and_a_message_comes_once(shop, here, clock):
    hook("PostToolUse", here)
    written = Event.objects.count()
    assert [hook("PostToolUse", here, tool_response="SECRET-BODY") for _ in range(3)] == [None] * 3
    assert Event.objects.count() == written

    shop("record handoff T-1 --to builder --payload 'Use cents'")
    assert hook("PostToolUse", here, agent_id="a-subagent") is None
    assert hook("PostToolUse", shop.main.path, session="two") is None  # It holds nothing.
    assert shop("coordinator plan")["total"] == 1
    assert "Use cents" in context(hook("PostToolUseFailure", here))
    assert shop("coordinator plan")["total"] == 0
    assert hook("PostToolUse", here) is None

    written = Event.objects.count()
    clock.shift(timedelta(seconds=61))
    hook("UserPromptSubmit", here, prompt="SECRET-PROMPT")
    assert Event.objects.count() == written + 1
    shop("db export", file := here.parent / "all.jsonl")
    assert "SECRET" not in file.read_text()


def test_messages_that_do_not_fit_wait_for_the_next_event(shop, here):
    for number in range(6):
        shop("record handoff T-1 --to builder --payload", f"Part {number} " + "word " * 480)
    answers = [context(hook("PostToolUse", here)), hook("Stop", here)["reason"]]

    assert max(map(len, answers)) <= CONTEXT_LIMIT
    assert ["".join(answers).count(f"Part {number}") for number in range(6)] == [1] * 6


def test_a_person_with_no_role_does_not_use_up_the_coordinators_inbox(shop, here):
    shop.builder("ask T-1 Why")
    for event in ("PostToolUse", "Stop"):
        assert hook(event, shop.main.path, role="") is None
    assert shop("inbox")["total"] == 1


@pytest.mark.slow
def test_an_agent_is_sent_back_once_for_the_same_commits(shop, here):
    assert hook("Stop", here) is None
    shop.tree.commit({"src/a.py": "a\n"})
    assert hook("Stop", here, stop_hook_active=True) is None
    answer = hook("Stop", here)
    assert answer["decision"] == "block"
    assert hook("Stop", here) is None

    shop.tree.commit({"src/a.py": "b\n"})
    assert paste(hook("Stop", here)["reason"].partition("run: ")[2]) == 0
    assert hook("Stop", here, session="another") is None


def test_unsubmitted_tasks_that_do_not_fit_are_named_at_the_next_stop(shop, here, monkeypatch):
    monkeypatch.setattr("cli.hooks.answers.UNSUBMITTED", 1)
    shop.tree.commit({"src/a.py": "a\n"})
    shop.tree.git("switch", "-c", "other", "main")
    shop("add T-2 --title Other")
    shop.builder("claim T-2")
    shop.tree.commit({"src/b.py": "b\n"})
    assert [hook("Stop", here)["reason"].split()[0] for _ in range(2)] == ["T-1", "T-2"]
    assert hook("Stop", here) is None


def test_a_prompt_is_a_wait_until_the_agent_moves_and_an_ended_claim_shows_at_once(
    shop, here, read
):
    def kinds():
        return [row["kind"] for row in shop("coordinator plan")["items"]]

    hook("PostToolUse", here)
    assert "builder Working for <1m In progress T-1 Work work claude" in read("/agents/")
    assert hook("PermissionRequest", here, tool_name="Bash") is None
    hook("PermissionRequest", shop.main.path, role="reviewer", client="codex")
    assert kinds() == ["agent_waiting"] * 2
    assert "<title>(2) Agents" in Client().get("/agents/").text
    assert read("/agents/").count("Waiting for a person") == 2

    hook("PostToolUse", here)
    hook("Stop", shop.main.path, role="reviewer", client="codex")
    assert kinds() == []
    assert "reviewer Idle" in read("/agents/")
    hook("SessionEnd", here)
    assert kinds() == ["stale_claim"]
    assert "builder Gone In progress T-1" in read("/agents/")


def test_nothing_is_typed_into_a_pane_that_asks_or_that_is_anothers(
    shop, here, tmux, tmp_path, monkeypatch
):
    typed = tmp_path / "typed"
    tmux("new-session", "-d", "-s", "agent", "-c", here, "tee", typed)
    eventually(typed.exists)
    monkeypatch.setenv("TMUX", tmux("display-message", "-p", "#{socket_path},#{pid},0").strip())
    monkeypatch.setenv("TMUX_PANE", "%0")
    hook("PermissionRequest", here)
    # It has the first one's variables.
    hook("SessionStart", shop.main.path, role="reviewer", session="two")
    panes = {one["role"]: one["pane"] for one in shop("session status")["items"]}
    assert panes == {"builder": "%0", "reviewer": ""}

    shop("record handoff T-1 --to builder --payload Yes")
    assert "pane_busy" in shop.say("coordinator tick --send --task T-1").out
    assert typed.read_text() == ""
    hook("Stop", here, stop_hook_active=True)
    assert "thread_steered" in shop.say("coordinator tick --send --task T-1").out
    eventually(lambda: "T-1" in typed.read_text())


def test_claude_stays_the_agent_of_the_folder_that_it_began_in(shop, here, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(here))
    shop("record handoff T-1 --to builder --payload Hello")
    assert "Hello" in context(hook("PostToolUse", here.parent))


def test_claude_is_followed_into_a_worktree_and_its_subagent_is_not(shop, here, monkeypatch, clock):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop.main.path))
    shop("record handoff T-1 --to builder --payload Hello")
    assert "Hello" in context(hook("PostToolUse", here / "src"))

    clock.shift(timedelta(seconds=61))
    hook("PostToolUse", shop.main.worktree("apart").path, agent_id="a-subagent")
    assert Session.objects.get().seat.endswith(str(here))


@pytest.mark.parametrize(
    "event",
    [
        {"toolName": "edit", "cwd": "/", "timestamp": 1},
        {"hook_event_name": "preToolUse", "conversation_id": "a", "workspace_roots": ["/"]},
    ],
)
def test_an_event_of_another_client_is_passed_over_in_silence(workspace, event):
    outcome = fed(json.dumps(event), "hook", "claude")
    assert (outcome.status, outcome.out, outcome.err) == (0, "", "")


@pytest.mark.parametrize("trouble", ["no workspace", "config", "store", "not JSON", "new event"])
def test_whatever_goes_wrong_the_agent_goes_on(workspace, tmp_path, trouble, monkeypatch):
    event = {"hook_event_name": "Stop", "session_id": "one", "cwd": str(workspace.root)}
    if trouble == "no workspace":
        monkeypatch.delenv("FAIRWAY_DATABASE_URL", raising=False)
        event["cwd"] = str(tmp_path)
    elif trouble == "config":
        workspace.config_path.write_text("[half")
    elif trouble == "store":
        monkeypatch.setenv("FAIRWAY_DATABASE_URL", str(tmp_path / "none.db"))
    elif trouble == "new event":
        event["hook_event_name"] = "Unheard"
    outcome = fed("{" if trouble == "not JSON" else json.dumps(event), "hook", "codex")

    assert (outcome.status, outcome.out) == (0, "")
    assert ("did nothing" in outcome.err) == (trouble in ("config", "store", "not JSON"))


def test_an_agent_in_the_main_checkout_is_followed_once_it_names_its_role(shop):
    def event(name, **fields):
        return hook(name, shop.main.path, role="", **fields)

    shop("add --title Work")
    event("SessionStart")
    folder = shop("next", role="builder")["worktree"]
    event("PostToolUse", tool_name="Bash", tool_input={"command": "fairway next --as builder"})
    Repo(folder).commit({"src/a.py": "a\n"})

    assert [one["role"] for one in shop("session status")["items"]] == ["builder"]
    assert "T-1 has commits" in event("Stop")["reason"]
    event("SessionEnd")
    assert [row["kind"] for row in shop("coordinator plan")["items"]] == ["stale_claim"]


@pytest.mark.parametrize(
    ("command", "role"),
    [
        ("fairway --as builder next", "builder"),
        ("cd shop && fairway --json -C . --as=builder next --wait", "builder"),
        ("fairway -C ../shop next --here --as builder", "builder"),
        ("fairway ask T-1 next --as builder", ""),
        ("fairway next; fairway inbox --as reviewer", ""),
    ],
)
def test_the_role_is_read_wherever_next_takes_it(command, role):
    event = HookEvent("PostToolUse", "a", "/", tool_input={"command": command})
    assert event.role_taken == role


@pytest.mark.slow
def test_an_agent_whose_work_was_sent_back_is_told_where_to_read_why(shop, here):
    shop.submit()
    shop("review T-1 --changes --at src/new.py:1 'Off by one'", role="reviewer")
    start = context(hook("SessionStart", here, source="compact"))
    assert start.startswith("T-1 was sent back, so first run: fairway next --as builder")
    assert "It adds up" in start
    assert hook("Stop", here)["reason"].endswith("run: fairway next --as builder")
    assert "Off by one" in shop.builder("next")["text"]


def test_a_task_that_waits_keeps_its_brief_and_only_the_asker_ends_a_prompt(shop, here):
    shop.builder("ask T-1 Why")
    start = context(hook("SessionStart", here))
    assert ("T-1 has to wait" in start, "It adds up" in start) == (True, True)

    hook("PermissionRequest", here, tool_name="Bash")
    hook("PostToolUse", here, tool_name="Bash", agent_id="another")
    assert shop("coordinator plan --kind agent_waiting")["total"] == 1
