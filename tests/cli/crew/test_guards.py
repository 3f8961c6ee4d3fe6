"""What a step cannot do, however it names itself, and whose approval counts during a run."""

import pytest

from tasks.core.names import is_a_setting
from tasks.models import Answer, Review
from tasks.workspace.actors import STEP_SECRET
from tests.support.github import github as github

pytestmark = pytest.mark.slow

APPROVALS = [
    "review T-1 --approve",
    "review T-1 --approve --domain reviewer",
    "record review T-1 --verdict approve --reviewer reviewer",
    "record review T-1 --verdict approve --reviewer security --domain reviewer",
]
DECISIONS = [
    "set-status T-1 done",
    "set-status T-1 done --override --reason Fine",
    "set-status T-1 cancelled",
    "set-status T-2 cancelled",
    "set-status T-2 done",
    "set-status T-2 blocked --reason Later",
    "queue test",
    "land",
]


@pytest.mark.parametrize("secret", ["its own", "", "reviewer:crew-1::0"])
def test_a_builder_cannot_pass_its_own_work(crew, secret):
    shop = crew.shop
    crew.hire()
    crew.add("", "")
    crew.begin(inside=True)
    with crew.step() as step:
        step.tree.commit({"src/new.py": "new\n"})
        step("submit --summary Done")
        question = step("ask T-1 Enough?")["id"]
        if secret != "its own":
            step.environment.setenv(STEP_SECRET, secret)
        places = [("", step.tree), ("--as reviewer", shop.main), ("--as coordinator", shop.main)]
        for name, place in places:
            for line in (*APPROVALS, *DECISIONS, f"answer {question} Yes"):
                assert step(f"{name} {line}", status=1, at=place)["code"]
        step.environment.setenv("FAIRWAY_ROLE", "reviewer")
        step(APPROVALS[0], status=1, at=shop.main)
    assert (Review.objects.count(), Answer.objects.count()) == (0, 0)


def test_a_step_keeps_to_its_own_task(running):
    running.add("")
    with running.step() as step:
        assert step("claim T-2", status=1)["code"] == "not_yours"
        assert step("--as reviewer next", status=1)["code"] == "wrong_role"
        step.tree.commit({"src/new.py": "new\n"})
        step("submit --summary Done")
    with running.step() as step:
        assert step("review T-1 --approve --domain security", status=1)["code"] == "not_its_review"
        assert step("submit T-1", status=1)["code"] == "not_yours"
        step("review T-1 --reject -m No")
    [row] = running.shop("coordinator plan --kind escalated")["items"]
    with running.step() as step:
        ack = row["commands"][0]["command"].removeprefix("fairway ")
        assert step(ack, status=1)["code"] == "not_coordinator"
        assert step("release T-1", status=1)["code"] == "not_coordinator"


def test_an_approval_from_elsewhere_counts_only_once_the_run_is_over(running):
    shop = running.shop
    running.build()
    with running.step() as step:
        step("review T-1 --changes -m No")
    for role in ("reviewer", "coordinator", "operator"):
        error = shop("review T-1 --approve --domain reviewer", role=role, status=1)
        assert error["code"] == "crew_reviews"
    running.end()
    shop("review T-1 --approve --domain reviewer")
    assert shop("queue test")["passed"] == ["T-1"]


def test_an_approval_on_github_waits_for_the_end_of_the_run(github, running):
    shop = running.shop
    running.build()
    pull = github.open(
        "t-1-work", *shop.main.git("rev-parse", "t-1-work", "t-1-work^{tree}").split()
    )
    pull.review("APPROVED")
    shop("sync")
    assert shop.doubts()["reviews"] == "fail"
    running.end()
    shop("sync")
    assert "reviews" not in shop.doubts()


@pytest.mark.parametrize(
    "path", [".fairway/packs/a.md", ".claude/settings.json", "app/.Codex/config.toml", ".mcp.json"]
)
def test_what_configures_fairway_or_a_client_is_a_setting(path):
    assert (is_a_setting(path), is_a_setting(f"docs{path}".replace("/.", "/"))) == (True, False)


def test_a_change_to_the_settings_needs_a_person(running):
    shop, path = running.shop, ".fairway/packs/a.md"
    running.build({path: "{}\n", "src/new.py": "new\n"})
    with running.step() as step:
        assert not (step.tree.path / path).exists()
        step("review T-1 --approve --domain operator", status=1)
        step("review T-1 --approve")
    assert (running.due(), shop.doubts()["reviews"]) == ([], "fail")

    [row] = shop("coordinator plan --kind review_wait")["items"]
    brief = shop(row["commands"][0]["command"].removeprefix("fairway "), role="")["text"]
    assert path in brief
    [approve] = [line for line in brief.splitlines() if "--approve" in line]
    shop(approve.rpartition("fairway ")[2], role="")
    assert shop("queue test")["passed"] == ["T-1"]


def test_a_step_passes_nothing_under_rules_that_it_put_on_main(running, configure):
    with running.step() as step:
        step.tree.commit({"src/new.py": "new\n"})
        step("check T-1")
        configure('[gates]\nreview = "none"')
        for line in ("submit --summary Done", "route review T-1", "set-status T-1 review"):
            assert step(line, status=1)["code"] == "rules_changed"
        running.shop.merge("t-1-work")
        assert step("set-status T-1 done", status=1)["code"] == "rules_changed"
        running.shop.say("sync", at=step.tree, role="builder")
    assert running.shop.task()["status"] == "in_progress"
