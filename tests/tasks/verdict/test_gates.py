import shlex

import pytest


@pytest.fixture(autouse=True)
def task(fairway, configure):
    """With no repository. What a test then configures goes under [gates]."""
    configure('[gates]\nchecks = "none"')
    fairway("add", "--title", "Work", "--commit", "aaaa111")
    fairway("claim", "T-1", "--as", "builder")


def evidence(fairway, command, result):
    return fairway("record", "evidence", "T-1", "--command-text", command, "--result", result)["id"]


def review(fairway, verdict, reviewer="reviewer"):
    return fairway("record", "review", "T-1", "--reviewer", reviewer, "--verdict", verdict)


def test_leaving_a_terminal_state_needs_reopen(fairway):
    done = fairway("set-status", "T-1", "done", "--commit", "bbbb222")
    assert (done["commit"], done["closed_commit"]) == ("aaaa111", "bbbb222")
    for command in (["set-status", "T-1", "todo"], ["release", "T-1"], ["claim", "T-1"]):
        error = fairway.refused(*command)
        assert (error["code"], error["hint"]) == (
            "task_finished",
            "fairway set-status T-1 todo --reopen",
        )
    again = fairway(*shlex.split(error["hint"])[1:])
    assert (again["status"], again["closed_at"], again["closed_commit"]) == ("todo", None, "")


def test_blocking_needs_a_reason(fairway):
    assert fairway.refused("set-status", "T-1", "blocked")["code"] == "reason_required"
    fairway("set-status", "T-1", "blocked", "--reason", "No key")
    assert fairway("show", "T-1")["history"][-1]["reason"] == "No key"


def test_transitions_are_checked(fairway, configure):
    configure('[states]\ntransitions = [["in_progress", "review"], ["*", "cancelled"]]')
    assert "can go to: review, cancelled" in fairway.refused("set-status", "T-1", "done")["message"]
    assert fairway.refused("set-status", "T-1", "shipped")["code"] == "unknown_status"
    assert fairway("set-status", "T-1", "cancelled")["status"] == "cancelled"


def test_a_refusal_lists_every_unmet_gate_with_its_fix(fairway, configure):
    configure("require_evidence_before_done = true")
    fairway("update", "T-1", "--review-domains", "reviewer")
    fairway("add", "--title", "Part", "--parent", "T-1")
    assert fairway.refused("set-status", "T-1", "done")["message"].splitlines() == [
        "T-1 cannot be done:",
        "- reviewer has not approved.",
        "  fairway route review T-1",
        "- there is no passing evidence.",
        "  fairway run T-1 -- '<your command>'",
        "- it has unfinished children: T-2.",
        "  Only to look: fairway tree T-1",
    ]
    assert fairway("set-status", "T-1", "cancelled")["status"] == "cancelled"


@pytest.mark.parametrize("bad", ["fail", "partial"])
def test_each_commands_latest_result_counts(fairway, configure, bad):
    configure("require_evidence_before_done = true")
    evidence(fairway, "lint", "pass")
    evidence(fairway, "test", bad)
    assert f"`test` is {bad}" in fairway.refused("set-status", "T-1", "done")["message"]
    evidence(fairway, "test", "pass")
    assert fairway("set-status", "T-1", "done")["status"] == "done"


def test_retracted_evidence_stays_in_history_and_gates_pass_over_it(fairway):
    retract = ["record", "evidence-retract", "T-1", "--reason", "Typo", "--evidence-id"]
    review(fairway, "approve")
    mistyped = evidence(fairway, "pytset", "fail")
    assert fairway("merge-ready", "T-1", status=1)["ready"] is False
    fairway(*retract, mistyped)
    assert fairway("merge-ready", "T-1")["ready"] is True
    [row] = fairway("show", "T-1")["evidence"]
    assert (row["retracted"], row["retraction_reason"]) == (True, "Typo")
    assert fairway.refused(*retract, mistyped)["code"] == "already_retracted"
    assert fairway.refused(*retract, 999)["code"] == "fact_not_found"


def test_the_latest_review_in_a_domain_stands(fairway):
    fairway("update", "T-1", "--review-domains", "reviewer")
    review(fairway, "approve")
    review(fairway, "reject")
    assert "reviewer rejected it" in fairway.refused("set-status", "T-1", "done")["message"]
    review(fairway, "approve")
    assert fairway("set-status", "T-1", "done")["status"] == "done"


def test_an_alias_answers_for_its_role(fairway, configure):
    configure('[review_domain_aliases]\nappsec = "reviewer"')
    fairway("update", "T-1", "--review-domains", "appsec")
    review(fairway, "approve")
    assert fairway("merge-ready", "T-1")["ready"] is True


def test_the_owner_cannot_approve_under_any_name(fairway, configure):
    approve = ["record", "review", "T-1", "--verdict", "approve", "--reviewer"]
    assert fairway.refused(*approve, "BUILDER")["code"] == "self_review"
    assert fairway.refused(*approve, "reviewer", "--as", "builder")["code"] == "self_review"
    assert review(fairway, "changes", "builder")["verdict"] == "changes"
    configure("review = 'self'")
    assert fairway(*approve, "builder")["verdict"] == "approve"


def test_an_approval_of_another_commit_is_marked_and_has_lapsed(fairway):
    fairway("update", "T-1", "--review-domains", "reviewer")
    assert review(fairway, "approve")["other_commit"] is False
    fairway("update", "T-1", "--commit", "bbbb222")
    assert "has lapsed" in fairway("merge-ready", "T-1", status=1)["checks"][0]["detail"]
    assert fairway("show", "T-1")["reviews"][0]["other_commit"] is True


def test_with_no_review_a_named_domain_and_a_handoff_are_still_needed(fairway, configure):
    configure('review = "none"\nrequire_handoff_before_merge_ready = true')
    fairway("update", "T-1", "--review-domains", "reviewer")
    checks = fairway("merge-ready", "T-1", status=1)["checks"]
    assert [check["name"] for check in checks if not check["ok"]] == ["reviews", "handoff"]
    assert fairway.refused("set-status", "T-1", "done")["code"] == "gates_unmet"


@pytest.mark.parametrize("seconds", ["-1", "nan", "inf"])
def test_a_duration_is_a_real_number_of_seconds(fairway, seconds):
    args = ["--command-text", "x", "--result", "pass", "--duration-seconds", seconds]
    assert fairway.refused("record", "evidence", "T-1", *args)["code"] == "invalid_duration"


def test_the_fix_for_an_awaited_review_does_not_ask_again(fairway):
    fairway("route", "review", "T-1")
    hint = fairway.refused("set-status", "T-1", "done")["hint"]
    assert hint == "fairway review-waits list --task T-1"


def test_a_review_in_a_domain_that_is_not_needed_is_warned_about(fairway):
    assert fairway("set-status", "T-1", "review")["review_domains"] == ["reviewer"]
    approval = ["record", "review", "T-1", "--reviewer", "coordinator", "--verdict", "approve"]
    assert "No gate counts" in fairway.text(*approval).err


def test_a_blocked_task_takes_a_new_reason(fairway):
    for reason in ("No key", "No budget"):
        fairway("set-status", "T-1", "blocked", "--reason", reason)
    assert fairway("show", "T-1")["history"][-1]["reason"] == "No budget"


def test_a_cancelled_task_is_not_ready_to_merge(fairway):
    fairway("set-status", "T-1", "cancelled")
    assert fairway("merge-ready", "T-1", status=1)["checks"][-1]["detail"] == "it is cancelled"


def test_the_owner_cannot_lift_its_own_boundary(fairway):
    lift = ["record", "handoff", "T-1", "--to", "builder", "--payload", "x", "--lift-boundary"]
    assert fairway.refused(*lift, "--as", "builder")["code"] == "own_boundary"
    assert fairway(*lift, "--as", "coordinator")["lifts_boundary"] is True


def test_the_fix_for_an_observed_failure_is_to_run_it_again(fairway, workspace):
    review(fairway, "approve")
    fairway("run", "T-1", "--", "test", "-e", "a file", status=1)
    checks = fairway("merge-ready", "T-1", status=1)["checks"]
    [fix] = [check["command"] for check in checks if not check["ok"]]
    (workspace.root / "a file").touch()
    fairway(*shlex.split(fix)[1:])
    assert fairway("merge-ready", "T-1")["ready"] is True
