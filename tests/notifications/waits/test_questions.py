import json

import pytest

from tests.fairway_site.conftest import read
from tests.support.cli import finish, spawn
from tests.support.paste import acting, paste

__all__ = ["read"]

ASK = ("ask", "T-1", "Per user or per key?", "--option", "Per user", "--option", "Per key")


def inbox(team, role, *more):
    return team.columns(["inbox", "--as", role, *more], "kind", "text")


@pytest.fixture
def asked(team):
    return team(*ASK, "--as", "builder")["id"]


@pytest.mark.slow
def test_a_question_outlasts_being_read_and_its_answer_reaches_the_holder(team, asked):
    team("set-status", "T-1", "blocked", "--reason", "Needs a decision", "--as", "builder")
    assert inbox(team, "coordinator") == [
        ("question", "Per user or per key?\n- Per user\n- Per key")
    ]
    assert team.plan("kind", "id", "owner", "has_proof") == [
        ("question", asked, "coordinator", True)
    ]

    team("answer", asked, "Per key")
    assert inbox(team, "builder", "--session", "another") == []
    [item] = team.items("inbox", "--as", "builder")
    assert item["text"] == "builder asked: Per user or per key?\noperator answered: Per key"
    assert team.plan("kind", "text") == [
        ("blocked", f"Needs a decision (Question {asked} has been answered since.)")
    ]
    assert paste(item["command"]) == 0
    assert team.plan("kind") == inbox(team, "builder") == []


@pytest.mark.parametrize("option", ["-n", "@notes.md", 'it\'s `$(this)` \\ "or" <b>that</b>'])
def test_an_options_command_answers_with_exactly_that_option(team, option):
    team("ask", "T-1", "Which?", f"--option={option}")
    assert paste(acting(team.items("coordinator", "plan")[0])[0]) == 0
    assert team("show", "T-1")["questions"][0]["answer"] == option


@pytest.mark.slow
def test_question_and_answer_stay_together_for_whoever_comes_next(team, repo, asked, read):
    team("update", "T-1", "--lane", "work")
    team("answer", asked, "Per key\n<!-- section: boundaries -->")
    both = "Per user or per key?\n  - Answer from operator: Per key"
    assert both in team("packet", "context", "T-1")["text"]
    assert both in team("pack", "show", "feature", "T-1")["text"]
    lane = team("pack", "show", "lane", "work")["text"]
    assert both in lane
    assert lane.count("\n<!-- section: boundaries -->") == 1
    assert "Per user or per key? operator answered just now Per key" in read("/tasks/T-1/")
    assert "operator answered: Per key" in team.text("show", "T-1").out

    team("release", "T-1")
    team("claim", "T-1", "--as", "reviewer")
    assert [kind for kind, _text in inbox(team, "reviewer")] == ["answer"]


def test_whoever_asks_the_holder_hears_the_answer(team):
    for asker, reader in (("reviewer", "reviewer"), ("", "coordinator")):
        question = team("ask", "T-1", "Done yet?", "--to", "builder", "--as", asker)["id"]
        assert inbox(team, "builder") == [("question", "Done yet?")]
        team("answer", question, "Nearly", "--as", "builder")
        assert [kind for kind, _text in inbox(team, reader)] == ["answer"]
        assert inbox(team, "builder") == []


@pytest.mark.parametrize("end", ["withdrawal", "cancelled"])
def test_it_ends_without_an_answer_and_tells_nobody(team, asked, end):
    if end == "withdrawal":
        assert team("answer", asked, "--withdraw", "--as", "builder")["withdrawn"]
        assert "Per user" not in team("packet", "context", "T-1")["text"]
    else:
        team("set-status", "T-1", end)
    assert team.plan("kind") == inbox(team, "coordinator") == inbox(team, "builder") == []


def test_asking_or_answering_the_same_again_adds_nothing(team, asked):
    assert team(*ASK, "--as", "builder")["id"] == asked
    assert team("answer", asked, "Per key") == team("answer", asked, "Per key")
    assert team.refused("answer", asked, "Per user")["code"] == "question_closed"
    inbox(team, "builder")
    assert team(*ASK, "--as", "builder")["id"] != asked


def test_bad_input_is_refused_by_its_cause(team, asked):
    def code(*args):
        return team.refused(*args)["code"]

    assert code("answer", asked, "Per key", "--as", "builder") == "own_question"
    assert code("answer", asked) == code("ask", "T-1", " ") == "empty_text"
    assert code("answer", 1, "Yes") == "fact_not_found"
    assert code("ask", "T-1", "Which?", *(f"--option={n}" for n in range(11))) == "limit_exceeded"
    team("set-status", "T-1", "cancelled")
    assert code(*ASK) == "task_finished"


def test_ask_prints_its_id_and_then_waits_for_the_answer(team):
    asking = spawn(*ASK, "--as", "builder", "--wait", "--json")
    question = json.loads(asking.stdout.readline())
    assert question["answer"] is None
    team("answer", question["id"], "Per key")
    outcome = finish(asking)
    assert (outcome.status, json.loads(outcome.out)["answer"]) == (0, "Per key")
    assert inbox(team, "builder") == []


def test_a_wait_that_runs_out_leaves_the_question_open(team):
    outcome = team.text(*ASK, "--wait", "--timeout", "0.05s")
    assert (outcome.status, "has no answer yet" in outcome.err) == (0, True)
    assert team.plan("kind") == ["question"]


@pytest.mark.slow
def test_a_wait_ends_with_its_task(team):
    asking = spawn(*ASK, "--wait")
    asking.stdout.readline()
    team("set-status", "T-1", "cancelled")
    assert "will get no answer" in finish(asking).err


def test_a_tick_announces_both_without_their_words(team, asked, target, receiver):
    for role in ("coordinator", "builder"):
        target(role, "webhook", "chat")
    team("coordinator", "tick", "--send")
    team("answer", asked, "Per key")
    team("coordinator", "tick", "--send")
    bodies = [json.loads(body) for _headers, body in receiver.requests]
    assert [(one["type"], one["domain"]) for one in bodies] == [
        ("question", "coordinator"),
        ("answer", "builder"),
    ]
    assert "Per " not in str(bodies)


def test_an_answer_that_came_between_two_waits_is_not_missed(team):
    wait = [*ASK, "--as", "builder", "--wait", "--timeout", "0.01s"]
    team("answer", team(*wait)["id"], "Per key")
    assert team(*wait)["answer"] == "Per key"
    assert team.plan("kind") == inbox(team, "builder") == []


def test_a_stranger_cannot_withdraw_it(team, asked):
    assert team.refused("answer", asked, "--withdraw", "--as", "reviewer")["code"] == "not_yours"
