"""The whole loop through the SDK's own client."""

import pytest
from msgspec import structs

from cli.main import all_commands
from cli.mcp import loop
from tests.cli.test_mcp import agent
from tests.support.git import Repo
from tests.support.proof import shop

__all__ = ["shop"]

WRITES = ("--allow-writes", "--allow-checks")


@pytest.mark.slow
def test_a_task_is_split_over_mcp(shop):
    shop("add --title Whole --role builder --check true --must-not-touch db/")
    shop("add --title After --depends-on T-1")
    with agent("--as", "builder", "--allow-writes") as builder:
        half = builder("fairway_add", title="Half", split_from="T-1")
    assert (half["role"], half["checks"], half["must_not_touch"]) == ("builder", ["true"], ["db/"])
    assert shop.task("T-2")["dependencies"] == ["T-1", "T-3"]


@pytest.mark.slow
def test_a_client_with_only_mcp_does_a_whole_task(shop):
    with (
        agent("--as", "coordinator", "--allow-writes") as lead,
        agent("--as", "builder", *WRITES) as builder,
        agent("--as", "reviewer", "--allow-writes") as reviewer,
    ):
        lead("fairway_add", title="Limit", acceptance=["Five tries"], target_paths=["src/"])
        step = builder("fairway_next")
        assert (step["kind"], "Five tries" in step["text"]) == ("start", True)
        question = builder("fairway_ask", id="T-1", question="Per key?", options=["Yes"])
        lead("fairway_answer", question_id=question["id"], text="Yes")
        assert builder("fairway_next")["kind"] == "message"

        tree = Repo(step["worktree"])
        tree.commit({"src/limit.py": "BUG\n"})
        assert "src/limit.py:1:BUG" in builder.refused("fairway_submit")
        tree.commit({"src/limit.py": "TRIES = 6\n"})
        assert "is submitted" in builder.texts("fairway_submit", summary="Six")[0]
        assert "+TRIES = 6" in reviewer("fairway_next")["text"]
        reviewer.texts("fairway_review", id="T-1", verdict="changes", at=["src/limit.py:1 Not six"])
        assert "src/limit.py:1: Not six" in builder("fairway_next", wait=True)["text"]
        tree.commit({"src/limit.py": "TRIES = 5\n"})
        builder.texts("fairway_submit")
        assert "-TRIES = 6" in reviewer.texts("fairway_review", id="T-1")[0]
        reviewer.texts("fairway_review", id="T-1", verdict="approve")
    shop.merge("t-1-limit")
    assert shop.synced() == [("T-1", "landed"), ("T-1", "closed")]


@pytest.mark.slow
def test_without_allow_checks_it_runs_none_of_the_projects_programs(shop, configure, tmp_path):
    ran = tmp_path / "ran"
    configure(f'[worktrees]\nsetup = "echo setup >> {ran}"')
    shop.main.commit({"hooks/post-checkout": f"#!/bin/sh\necho hook >> {ran}\n"})
    (shop.main.path / "hooks/post-checkout").chmod(0o755)
    shop.main.commit()
    shop.main.git("config", "core.hooksPath", shop.main.path / "hooks")
    with agent("--as", "builder", "--allow-writes") as builder:
        assert "unknown field `checks`" in builder.refused("fairway_add", title="x", checks=["id"])
        builder("fairway_add", title="x")
        assert "no set-up is run" in builder.texts("fairway_next")[1]
        Repo(builder("fairway_next")["worktree"]).commit({"src/a.py": "a\n"})
        assert "--allow-checks" in builder.refused("fairway_submit")
        assert (ran.exists(), shop.runs) == (False, 0)
        shop("check T-1")
        assert "is submitted" in builder.texts("fairway_submit")[0]


@pytest.mark.slow
def test_the_longest_replies_fit(shop):
    long = 'say "this"\n' * 50_000
    shop("add --title x --notes", long, "--acceptance", long, "--target-paths", "src/")
    with agent("--as", "builder", *WRITES) as builder:
        tree = Repo(builder("fairway_next")["worktree"])
        for number in range(7):
            shop("record handoff T-1 --to builder --payload", f"{number} {long}")
        texts = [builder("fairway_next")["text"] for _ in range(2)]
        assert [text.count("Handoff on T-1") for text in texts] == [5, 2]
        tree.commit({f"src/{number}.py": long[:3000] for number in range(200)})
        builder.texts("fairway_submit", summary=long)
    with agent("--as", "reviewer", *WRITES) as reviewer:
        assert "fairway review T-1 --approve" in reviewer.texts("fairway_review", id="T-1")[0]


@pytest.mark.parametrize(
    ("arguments", "only_the_command_has"),
    [
        (loop.Next, {"timeout"}),
        (loop.Submit, set()),
        (loop.Review, {"approve", "changes", "reject"}),
        (loop.Ask, {"wait", "timeout"}),
        (loop.Answer, set()),
        (
            loop.Add,
            {"task_id", "checks", "kind", "sequence", "source_paths", "review_domains", "tags"}
            | {
                "risk_level",
                "track",
                "lane",
                "branch",
                "commit",
                "external_ref",
                "defer_until",
                "due",
            },
        ),
    ],
)
def test_each_tool_has_the_arguments_of_its_command(arguments, only_the_command_has):
    command = dict(all_commands())[arguments.__name__.lower()]
    renamed = {"id": "task_id", "all": "whole"}
    ours = {renamed.get(field.name, field.name) for field in structs.fields(arguments)} - {
        "verdict"
    }
    theirs = {param.name for param in command.params if param.expose_value}
    assert (ours - theirs, theirs - ours) == (set(), only_the_command_has)
