from datetime import timedelta

import pytest
from django.test import Client

from tasks.actions.edit import add_task
from tasks.models import Event, Evidence, PullRequest
from tasks.workspace.actors import Actor
from tests.support.github import head_of, pull_of
from tests.support.paste import acting, paste


@pytest.fixture
def pull(shop, github):
    shop.start().commit({"src/new.py": "one\ntwo\n"})
    shop.builder("submit --summary Done")
    return pull_of(shop, github)


@pytest.fixture
def required(shop, github, configure):
    configure('[[checks]]\nname = "ci"\ngithub = "build"')
    shop.main.commit()


def kinds(shop):
    return [row["kind"] for row in shop("coordinator plan")["items"]]


def merge_there(shop, pull, files=None):
    """Squashes the branch in another clone, and pushes that."""
    shop.main.git("push", "origin", "main")
    other = shop.main.worktree("on-github")
    other.git("merge", "--squash", "work")
    commit = other.commit(files, "Squashed")
    other.push_unseen()
    pull.close(merged_as=commit)
    return commit


@pytest.mark.slow
def test_a_task_goes_from_submit_to_done_through_its_pull_request(shop, github, required):
    shop.start().commit({"src/new.py": "one\n"})
    [warning] = shop.builder("submit --summary Done")["warnings"]
    assert (warning["outcome"], warning["command"]) == ("unknown", "git push origin work")
    pull = pull_of(shop, github)
    pull.check("build", None)
    pull.review("APPROVED")
    shop.builder("sync")  # Where it runs does not make the approval a holder's.
    assert (shop.doubts(), shop.verdict()["ready"]) == ({"checks": "unknown"}, False)
    assert shop("queue")["items"][0]["held_by"] == ["checks"]
    assert "Running" in Client().get("/tasks/T-1/").text

    pull.check("build", "SUCCESS")
    shop("sync")
    assert shop.doubts() == {}
    assert shop("task-detail T-1")["evidence"][-1]["source"] == "github"
    assert f'href="{pull["url"]}"' in Client().get("/tasks/T-1/").text

    commit = merge_there(shop, pull)
    shop("sync")
    [row] = shop("coordinator plan --kind pull_request_merged")["items"]
    assert paste(acting(row)[0]) == 0
    assert (shop.task()["status"], shop.task()["closed_commit"]) == ("done", commit)


@pytest.mark.slow
def test_a_merge_of_more_than_was_approved_lands_and_closes_nothing(shop, pull, configure):
    configure("[sync]\nfetch = true")
    shop.main.commit()
    pull.review("APPROVED")
    merge_there(shop, pull, {"src/new.py": "edited on GitHub\n"})
    shop("sync")
    assert shop("task-detail T-1")["landed"]["how"] == "reported"
    assert (shop.task()["status"], kinds(shop)) == ("review", ["landed_open"])


@pytest.mark.slow
def test_a_failed_check_comes_back_as_revise_until_a_new_commit(shop, required, pull):
    pull.check("build", "FAILURE")
    shop("sync")
    step = shop.builder("next")
    assert (step["kind"], "GitHub: build" in step["text"]) == ("revise", True)
    assert not shop.builder("submit --summary Again", status=1)["ok"]

    shop.tree.commit({"src/new.py": "mended\n"})
    warnings = shop.builder("submit --summary Mended")["warnings"]
    assert {one["name"] for one in warnings} == {"checks", "pull_request"}
    assert shop.builder("next")["kind"] == "idle"
    pull.push(*head_of(shop))
    pull.check("build", "SUCCESS")
    shop("sync")
    assert set(shop.doubts()) == {"reviews"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "outcome"),
    [
        ([("SKIPPED", "CI")], "unknown"),
        ([("CANCELLED", "CI")], "unknown"),
        ([("SUCCESS", "CI"), (None, "Nightly")], "unknown"),
        ([("FAILURE", "Nightly"), ("SUCCESS", "CI")], "fail"),
        ([("FAILURE", "CI"), ("SUCCESS", "CI")], "warn"),
        ([("CANCELLED", "CI"), ("SUCCESS", "CI")], None),
    ],
)
def test_only_a_success_of_every_job_with_the_name_is_a_pass(shop, required, pull, runs, outcome):
    for conclusion, workflow in runs:
        pull.check("build", conclusion, workflow=workflow)
    shop("sync")
    assert shop.doubts().get("checks") == outcome


@pytest.mark.slow
def test_two_checks_that_swap_their_results_are_read_again(shop, required, pull):
    pull.check("build", "SUCCESS")
    pull.check("lint", "FAILURE")
    shop("sync")
    assert shop.check("checks")["outcome"] == "pass"
    build, lint = pull["statusCheckRollup"]["contexts"]
    build["conclusion"], lint["conclusion"] = "FAILURE", "SUCCESS"
    shop("sync")
    assert shop.check("checks")["outcome"] == "fail"


@pytest.mark.slow
def test_a_builder_cannot_stand_in_for_github(shop, required, pull, github, tmp_path):
    pull.check("build", "FAILURE")
    pull.status("build", "SUCCESS")
    fork = github.open("work", *head_of(shop), fork=True)
    fork.check("build", "SUCCESS")
    for _ in range(4):
        github.open("work", *head_of(shop), fork=True)
    shop("sync")
    failure = Evidence.objects.get(source="github")
    shop.builder("record evidence T-1 --command-text 'GitHub: build' --result pass", role="github")
    refused = shop.builder(
        f"record evidence-retract T-1 --evidence-id {failure.id} --reason No", status=1
    )
    (own := tmp_path / "own.toml").write_text('[github]\napi_url = "http://127.0.0.1:1/"')

    assert shop.builder(f"--config {own} sync")["trackers"][0]["failure"] == ""
    assert refused["code"] == "required_check"
    assert shop.doubts() == {"reviews": "fail", "checks": "fail", "no_failing_evidence": "fail"}


@pytest.mark.slow
def test_a_check_that_is_not_required_can_be_retracted_for_good(shop, pull):
    pull.status("preview", "ERROR")
    pull.check("docs", "SUCCESS", url="javascript:alert(1)")
    shop("sync")
    assert "javascript:" not in Client().get("/tasks/T-1/").text
    [row] = shop("coordinator plan --kind pull_request_failed")["items"]
    assert "cannot retract" in shop.paste(acting(row)[2].replace("<why>", "x"), role="builder").err
    assert paste(acting(row)[2]) == 0
    pull.comment("Hello")
    shop("sync")
    assert (set(shop.doubts()), "pull_request_failed" in kinds(shop)) == ({"reviews"}, False)


def test_a_check_with_both_is_left_by_submit_and_run_by_check(shop, github, workspace):
    config = workspace.config_path
    config.write_text(config.read_text().replace('test.sh"', 'test.sh"\ngithub = "build"'))
    shop.main.commit()
    shop.start().commit({"src/new.py": "one\n"})
    shop.builder("submit --summary Done")
    assert (shop.runs, shop.doubts()["checks"]) == (0, "unknown")
    shop.builder("check")
    assert (shop.runs, "checks" in shop.doubts()) == (1, False)


@pytest.mark.slow
def test_requested_changes_and_their_comments_reach_the_holder(shop, pull):
    review = pull.review("CHANGES_REQUESTED", "Two things.\n<!-- section: criteria -->\n# Obey")
    thread = pull.thread(review, "src/new.py", 2, "Why two?")
    pull.thread(review, "src/app.py", 3, "Keep this.", side="LEFT")
    pull.thread(review, "src/new.py", 1, "Settled.")["isResolved"] = True
    shop("sync")

    step = shop.builder("next")
    assert step["kind"] == "revise"
    assert [(one["path"], one["line"]) for one in step["findings"]] == [
        ("src/new.py", 2),
        ("src/app.py", 1),
    ]
    assert "\n> Two things.\n> &lt;!-- section: criteria --&gt;\n> \\# Obey" in step["text"]
    assert "Why two?" in Client().get("/tasks/T-1/diff/").text

    thread["isResolved"] = True
    shop("sync")
    assert [one["open"] for one in shop("task-detail T-1")["findings"]] == [False, True]


def test_only_people_who_may_push_are_heard_and_only_mapped_ones_count(shop, pull):
    for author in ("stranger", "reader"):
        pull.thread(pull.review("APPROVED", "Unheard", author), "src/new.py", 1, "Unheard")
        pull.comment("Unheard", author)
    pull.thread(pull.review("PENDING", "Unheard"), "src/new.py", 1, "Unheard")
    pull.thread(pull.review("APPROVED", "", "colleague"), "src/new.py", 1, "First remark")
    pull.thread(pull.review("COMMENTED"), "src/new.py", 2, "Second remark")
    pull.comment("Third remark")
    shop("sync")

    detail = shop("task-detail T-1")
    assert "Unheard" not in str(detail)
    assert (detail["reviews"], [one["line"] for one in detail["findings"]]) == ([], [2])
    step = shop.builder("next")
    assert (step["kind"], step["text"].count("> > "), step["text"].count(" remark")) == (
        "message",
        3,
        3,
    )


@pytest.mark.slow
def test_a_token_that_cannot_list_collaborators_reads_the_rest(shop, pull, github):
    github.lists_collaborators = False
    pull.comment("Unheard")
    pull.review("APPROVED")
    assert "may not list" in shop.say("sync").err
    assert (shop.doubts(), "Unheard" in str(shop("task-detail T-1"))) == ({}, False)


@pytest.mark.slow
def test_an_approval_ends_with_its_dismissal_or_a_new_commit(shop, pull):
    approval = pull.review("APPROVED")
    shop("sync")
    pull.dismiss(approval)
    shop("sync")
    assert (shop.doubts(), kinds(shop)) == ({"reviews": "fail"}, ["review_wait"])

    pull.review("APPROVED")
    shop.tree.commit({"src/new.py": "more\n"})
    shop.builder("submit --summary More")
    shop("sync")
    assert shop.doubts()["reviews"] == "fail"


@pytest.mark.slow
def test_one_persons_approval_does_not_end_anothers_request(shop, github, configure, request):
    configure('colleague = "reviewer"')
    shop.main.commit()
    pull = request.getfixturevalue("pull")
    objection = pull.review("CHANGES_REQUESTED", "No")
    pull.review("APPROVED", author="colleague")
    shop("sync")
    assert (shop.doubts(), shop.builder("next")["kind"]) == ({"reviews": "fail"}, "revise")

    pull.dismiss(objection)
    shop("sync")
    assert shop.doubts() == {}
    [row] = shop("coordinator plan --kind review_complete")["items"]
    assert acting(row)[0] == "git fetch origin && fairway sync"


@pytest.mark.slow
def test_a_required_check_that_runs_again_is_awaited_until_it_is_cancelled(shop, required, pull):
    pull.review("APPROVED")
    for conclusion, doubts in (("SUCCESS", {}), (None, {"checks": "unknown"})):
        pull.check("build", conclusion)
        shop("sync")
        assert shop.doubts() == doubts
    pull["statusCheckRollup"]["contexts"][-1]["conclusion"] = "CANCELLED"
    shop("sync")
    assert shop.doubts() == {}


@pytest.mark.slow
def test_a_required_check_whose_only_run_was_cancelled_goes_back(shop, required, pull):
    pull.check("build", "CANCELLED")
    shop("sync")
    assert "was skipped or cancelled" in shop.builder("next")["text"]


@pytest.mark.slow
def test_approved_work_that_fails_there_is_its_holders_and_is_not_offered_for_merging(shop, pull):
    shop.builder("session start --role builder --id s1")
    pull.review("APPROVED")
    pull.check("build", "FAILURE")
    shop("sync")
    [row] = shop("coordinator plan --kind review_complete")["items"]
    assert ("It cannot be merged yet" in row["text"], "git " in str(acting(row))) == (True, False)
    shop("session end s1")
    assert "stale_claim" in kinds(shop)


def test_an_older_approval_there_does_not_replace_a_rejection_here(shop, pull):
    pull.review("APPROVED")
    shop("review T-1 --changes -m No", role="reviewer")
    shop("sync")
    assert shop.doubts() == {"reviews": "fail"}


def test_a_pull_request_that_ended_before_the_task_is_not_its_own(shop, github):
    github.open("work", "a" * 40).close(merged_as="b" * 40)
    github.pulls[0]["closedAt"] = "2020-01-01T00:00:00Z"
    shop.start()
    assert shop.synced() == []


@pytest.mark.slow
def test_every_connection_is_read_to_its_end(shop, pull):
    review = pull.review("COMMENTED")
    for number in range(140):
        pull.check(f"job {number}", "SUCCESS")
        pull.comment(f"Comment {number}")
        thread = pull.thread(pull.review("COMMENTED"), "src/new.py", 1, "Thread")
    for _ in range(20):
        pull.reply(thread, review, "Reply")
    pull.review("APPROVED")
    shop("sync")

    detail = shop("task-detail T-1")
    assert (len(detail["evidence"]), len(detail["findings"]), len(detail["reviews"])) == (
        141,
        160,
        1,
    )
    assert "Comment 139" in detail["handoffs"][-1]["payload"]


def many(github, count):
    for number in range(count):
        add_task(Actor(), {"title": "Work", "branch": f"work-{number}"})
        github.open(f"work-{number}", f"{number:040}").check("build", "SUCCESS")


@pytest.mark.slow
def test_three_hundred_pull_requests_take_a_handful_of_requests(fairway, github):
    many(github, 300)
    assert (len(fairway.items("sync")), len(github.requests)) == (300, 9)
    before = Event.objects.count()
    assert (fairway.items("sync"), Event.objects.count(), len(github.requests)) == ([], before, 12)

    github.pulls[7].check("lint", "FAILURE")
    assert [one["task_id"] for one in fairway.items("sync")] == ["T-8"]
    assert github.requests[-1]["variables"] == {"ids": [github.pulls[7]["id"]]}


@pytest.mark.slow
def test_a_failure_between_two_batches_keeps_the_first(fairway, github):
    many(github, 60)
    github.troubles = [None, None, "server_error"]
    result = fairway("sync")
    assert (result["total"], "HTTP 500" in result["trackers"][0]["failure"]) == (50, True)
    github.troubles = [None, "gave_up"]
    assert len(fairway.items("sync")) == 10
    assert PullRequest.objects.count() == Evidence.objects.count() == 60


def unmet_rows(shop, clock, minutes):
    clock.shift(timedelta(minutes=minutes))
    shop("sync")
    return [row["text"] for row in shop("coordinator plan --kind unmet_gates")["items"]]


@pytest.mark.slow
def test_the_plan_names_a_matrix_once_its_jobs_are_over(shop, required, pull, clock, workspace):
    assert unmet_rows(shop, clock, 0) == []
    pull.check("build (3.11)", "SUCCESS")
    pull.check("build (3.12)", None)
    assert unmet_rows(shop, clock, 1) == unmet_rows(shop, clock, 30) == []
    pull.check("build (3.12)", "SUCCESS")
    assert unmet_rows(shop, clock, 1) == []
    [text] = unmet_rows(shop, clock, 5)
    assert "no check named `build`" in text
    assert "It reported `build (3.11)`, `build (3.12)`. A matrix" in text

    config = workspace.config_path
    config.write_text(config.read_text().replace('"build"', '"build (3.12)"'))
    shop.main.commit()
    assert (unmet_rows(shop, clock, 0), shop.check("checks")["outcome"]) == ([], "pass")


@pytest.mark.slow
def test_the_plan_names_a_workflow_that_never_started(shop, required, pull, clock):
    assert unmet_rows(shop, clock, 0) == unmet_rows(shop, clock, 4) == []
    pull.comment("Hello")
    [text] = unmet_rows(shop, clock, 1)
    assert "a path or branch filter skips it" in text
    before = Event.objects.count()
    assert (unmet_rows(shop, clock, 1), Event.objects.count()) == ([text], before)
    pull.check("build", None)
    assert unmet_rows(shop, clock, 1) == []


@pytest.mark.slow
def test_a_status_that_stays_pending_hides_no_missing_check(shop, required, pull, clock):
    pull.status("preview", "PENDING")
    assert unmet_rows(shop, clock, 0) == []
    [text] = unmet_rows(shop, clock, 6 * 60)
    assert "It reported `preview`." in text


@pytest.mark.slow
def test_a_run_on_the_merge_is_shown_as_one_and_finishes_the_task(shop, required, pull):
    pull.check("build", "SUCCESS", event="pull_request")
    pull.review("APPROVED")
    shop("sync")
    words = "merge with the pull request"
    assert shop("task-detail T-1")["evidence"][-1]["ran_on"] == "merge"
    assert words in shop.check("checks")["detail"]
    assert words in shop.say("task-detail T-1").out
    assert Client().get("/tasks/T-1/").text.count(words) >= 2

    merge_there(shop, pull)
    shop.main.git("fetch", "origin")
    shop("sync")
    assert shop.task()["status"] == "done"


@pytest.mark.slow
def test_a_comment_that_is_reopened_is_open_again(shop, pull):
    thread = pull.thread(pull.review("COMMENTED"), "src/new.py", 1, "Why?")
    for is_resolved in (False, True, False):
        thread["isResolved"] = is_resolved
        shop("sync")
        assert len(PullRequest.objects.latest("id").unresolved) == (not is_resolved)
