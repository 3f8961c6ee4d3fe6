"""The audit says of each message whether it arrived, in the terminal and on its page."""

import re

import pytest

from tests.fairway_site.conftest import read
from tests.support.paste import paste

__all__ = ["read"]


def only(team, trouble):
    return team.columns(["audit", "notifications", "--only", trouble], "source", "to")


@pytest.mark.parametrize("news", ["question", "changes"])
def test_news_reads_differently_once_it_is_delivered(team, read, target, news):
    target("reviewer", where="the-reviewers")
    if news == "question":
        team("ask", "T-1", "Which?", "--to", "builder")
    else:
        team("route", "review", "T-1")
        team.notify("thread_steered")
        team.review("changes", "--reason", "No")
    assert team.audit("delivery", "target") == [("pending", "")]
    assert "No proof of delivery" in read("/notifications/?only=unproven")

    [commands] = team.audit("commands")
    assert paste(commands[-1]["command"]) == 0
    assert (team.audit("delivery"), only(team, "unproven")) == (["delivered"], [])
    assert re.search("builder (from reviewer )?Delivered", read("/notifications/"))


def test_the_filters_find_every_failure_and_all_that_lack_proof(team, read):
    team("route", "review", "T-1")
    team.notify("failed")
    team("ask", "T-1", "Which?", "--as", "builder")
    team("wait", "add", "--task", "T-1", "--on", "The vendor")

    assert only(team, "failed") == [("review_wait", "reviewer")]
    assert only(team, "unproven") == [("question", "coordinator"), ("review_wait", "reviewer")]
    for query in ("only=failed", "kind=failed_delivery"):
        page = read(f"/notifications/?{query}")
        assert ("Delivery failed It broke" in page, "Question" in page) == (True, False)
    assert "wait ack" not in read("/notifications/") + read("/notifications/?all=1")


def test_a_tasks_id_finds_its_children_and_the_ids_that_go_on_from_it(team, read):
    for words in ("CHK", "CHK-1", "CHK-12", "PART --parent CHK", "OTHER"):
        task = team("add", *words.split(), "--title", "Work")["id"]
        team("record", "handoff", task, "--to", "builder", "--payload", "Look")

    def found(typed):
        return re.findall(r"(\S+) Work", read(f"/notifications/?task={typed}"))

    assert (found("chk"), found("CHK-1")) == (["CHK", "CHK-1", "CHK-12", "PART"], ["CHK-1"])


def test_an_answer_and_an_approval_lack_proof_until_the_holder_has_them(team):
    question = team("ask", "T-1", "Which?", "--as", "builder")["id"]
    team("answer", question, "That one", "--as", "coordinator")
    team("route", "review", "T-1")
    team.review("approve")
    team("inbox", "--as", "coordinator")
    assert sorted(only(team, "unproven")) == [("question", "builder"), ("review_wait", "builder")]

    team("inbox", "--as", "builder")
    assert only(team, "unproven") == []
