"""A tracker that cannot be read loses nothing, names the cause, and is mended by the next sync."""

import shutil
from datetime import timedelta

import pytest

from notifications.trackers import sync
from notifications.trackers.api import Api, TooSlow
from notifications.trackers.github.queries import short_answers
from notifications.trackers.memo import Memo, load_memo
from tasks.models import Event
from tasks.models.trackers import Service
from tasks.workspace.current import current_config
from tests.support import github as github_support
from tests.support import linear as linear_support


@pytest.fixture(params=["linear", "github"])
def service(request, fairway, clock):
    """It has news of T-1 or ENG-1."""
    service = request.getfixturevalue(request.param)
    service.name = request.param
    if request.param == "linear":
        service.add("ENG-1", description=f"The key is {linear_support.TOKEN}")
    else:
        fairway("add", "--title", "Work", "--branch", "work")
        service.open("work", "a" * 40).comment(f"The key is {github_support.TOKEN}")
    return service


def rows(fairway):
    return fairway.items("coordinator", "plan", "--kind", "tracker_failed")


def doctor(fairway, service):
    checks = fairway.text("doctor").out.splitlines()
    return next(line for line in checks if f" {service.name}: " in line)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("bad_token", "It refuses the token in"),
        ("rate_limit", "Its rate limit is used up until"),
        ("hang", "It did not answer in time"),
        ("half_an_answer", "It answered with an error: “Broken, for"),
        ("server_error", "It answered with HTTP 500"),
        ("another_shape", "Its answer does not have the shape"),
    ],
)
def test_it_names_the_cause_and_is_mended(
    fairway, service, clock, monkeypatch, workspace, tmp_path, trouble, cause
):
    service.troubles = [trouble]
    with monkeypatch.context() as patch:
        patch.setattr(sync, "DEADLINE_SECONDS", 0.5 if trouble == "hang" else 60)
        failed = fairway.text("sync")
    assert (failed.status, cause in failed.err) == (0, True)
    assert [cause in row["text"] for row in rows(fairway)] == [True]
    assert cause in doctor(fairway, service)

    clock.shift(timedelta(minutes=11))
    mended = fairway("sync")
    assert (mended["total"], mended["trackers"][0]["failure"], rows(fairway)) == (1, "", [])
    assert doctor(fairway, service).split()[0] == "ok"
    fairway("db", "export", tmp_path / "export.jsonl")
    [memo] = workspace.safe_folder.glob("trackers/*/memo.json")
    seen = f"{failed}{(tmp_path / 'export.jsonl').read_text()}{memo.read_text()}"
    assert "The key is [masked]" in seen
    assert service.authorization.split()[-1] not in seen


def test_no_request_is_made_until_a_rate_limit_ends(fairway, service, clock):
    for trouble in ["rate_limit", *(["secondary_rate_limit"] if service.name == "github" else [])]:
        service.troubles, before = [trouble], len(service.requests)
        fairway("sync")
        clock.shift(timedelta(minutes=9))
        assert "rate limit" in fairway.text("sync").err
        assert len(service.requests) == before + 1
        clock.shift(timedelta(minutes=2))


def test_only_a_failure_that_lasts_is_a_wait_and_it_is_recorded_once(
    fairway, service, clock, monkeypatch
):
    fairway("sync")
    for name in ("LINEAR_API_KEY", "GH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    clock.shift(timedelta(minutes=5))
    assert "is not set. It was last read 5m ago." in fairway.text("sync").err
    assert (rows(fairway), "is not set" in doctor(fairway, service)) == ([], True)

    clock.shift(timedelta(minutes=11))
    fairway("sync")
    before = Event.objects.count()
    fairway("sync")
    assert (len(rows(fairway)), Event.objects.count()) == (1, before)


def test_a_tick_reads_once_a_minute_and_other_commands_never(fairway, service, clock):
    fairway("coordinator", "tick")
    asked = len(service.requests)
    for command in (
        "coordinator tick",
        "next --as builder",
        "catch-up",
        "pack show project",
        "doctor",
    ):
        fairway.text(*command.split())
    assert len(service.requests) == asked > 0
    clock.shift(timedelta(minutes=1))
    fairway("coordinator", "tick")
    assert len(service.requests) > asked


def test_a_clone_that_remembers_nothing_appends_nothing(fairway, service, workspace):
    fairway("sync")
    before = Event.objects.count()
    shutil.rmtree(workspace.safe_folder / "trackers")
    assert (fairway.items("sync"), Event.objects.count()) == ([], before)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[github]\napi_url = "http://example.com/graphql"', "https://"),
        ('[linear]\napi_url = "http://localhost.example.com/"', "https://"),
        ('[github]\nrepo = "shop"', "owner/name"),
        ('[[checks]]\nname = "ci"\ngithub = "build"', "[github] table"),
        ('[[checks]]\nname = "ci"', "`run` must be a command"),
    ],
)
def test_a_wrong_setting_is_refused(fairway, configure, toml, cause):
    configure(toml)
    assert cause in fairway("sync", status=1)["message"]


def test_an_unknown_key_of_a_tracker_is_reported(fairway, configure):
    configure('[linear]\nteam = ["ENG"]')
    assert "linear.team" in str(fairway.text("config", "validate"))


def test_the_pause_after_a_secondary_rate_limit_grows_until_a_sync_gets_through(
    fairway, github, clock
):
    def pause_after(trouble):
        github.troubles = [trouble]
        fairway("sync")
        memo = load_memo(Service.GITHUB)
        clock.shift(pause := memo.retry_at - memo.tried_at)
        return round(pause / timedelta(minutes=1))

    unnamed, ten_minutes = "secondary_rate_limit_with_no_time", "secondary_rate_limit"
    troubles = [unnamed, unnamed, ten_minutes, unnamed, ten_minutes, unnamed, unnamed]
    assert list(map(pause_after, troubles)) == [1, 2, 10, 8, 16, 32, 60]
    assert fairway("sync")["trackers"][0]["failure"] == ""
    assert pause_after(unnamed) == 1


def test_a_query_for_many_branches_is_split_when_github_gives_up(github):
    branches = [f"work-{number}" for number in range(100)]
    github.open("work-99", "a" * 40)
    api = Api(current_config().github, 60, Memo())
    github.troubles = ["gave_up"]
    found = short_answers(api, "shop/shop", branches)
    assert (list(found), len(found["work-99"])) == (branches, 1)
    assert [len(request["variables"]) - 2 for request in github.requests] == [100, 25, 25, 25, 25]

    github.troubles = ["gave_up"] * 4
    with pytest.raises(TooSlow):
        short_answers(api, "shop/shop", branches)
    assert [len(request["variables"]) - 2 for request in github.requests[5:]] == [100, 25, 6, 1]
