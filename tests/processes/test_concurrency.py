"""Many real processes at once. `make stress` runs more of them, for more rounds."""

import json
import os

import pytest

from tests.support.cli import at_once

pytestmark = [pytest.mark.trial, pytest.mark.slow]

COUNT = 32 if os.environ.get("STRESS") else 20
ROUNDS = 5 if os.environ.get("STRESS") else 1


def test_of_many_claims_exactly_one_wins(fairway):
    for _ in range(ROUNDS):
        task = fairway("add", "--title", "Contested")["id"]
        outcomes = at_once(
            ["claim", task, "--as", "builder", "--session", f"s{n}", "--json"] for n in range(COUNT)
        )
        results = [json.loads(outcome.out) for outcome in outcomes]
        [winner] = [result for result in results if "code" not in result]
        assert [result.get("code") for result in results].count("already_claimed") == COUNT - 1
        assert fairway("show", task)["task"]["seat"] == winner["seat"]


def test_adds_appends_and_records_at_once_all_hold(fairway):
    fairway("add", "LOG", "--title", "Shared")
    numbers = range(COUNT * ROUNDS)
    for start in numbers[::COUNT]:
        batch = numbers[start : start + COUNT]
        outcomes = at_once(["add", "--title", f"task {n}"] for n in batch)
        outcomes += at_once(
            [
                *(["update", "LOG", "--append-notes", f"note-{n}"] for n in batch),
                ["update", "LOG", "--priority", 0],
                ["update", "LOG", "--title", "Renamed"],
                *(
                    ["record", "evidence", "LOG", "--command-text", n, "--result", "pass"]
                    for n in batch[::5]
                ),
            ]
        )
        assert {(outcome.status, outcome.err) for outcome in outcomes} == {(0, "")}

    added = fairway.items("list", "--limit", 0)[1:]
    assert [task["id"] for task in added] == [f"T-{n + 1}" for n in numbers]
    assert {task["title"] for task in added} == {f"task {n}" for n in numbers}
    log = fairway("show", "LOG")
    assert sorted(log["task"]["notes"].split()) == sorted(f"note-{n}" for n in numbers)
    assert (log["task"]["priority"], log["task"]["title"]) == (0, "Renamed")
    assert len(log["evidence"]) == len(range(0, COUNT, 5)) * ROUNDS
