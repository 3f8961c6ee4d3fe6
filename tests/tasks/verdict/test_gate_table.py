"""Each gate, on a snapshot that is written here. Nothing runs git or a command."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from msgspec import structs

from tasks.core.errors import Refusal
from tasks.git.branches import Base
from tasks.git.changes import ChangedFile, Changes
from tasks.git.merging import Merge
from tasks.git.pointers import Direction, PointerMove
from tasks.models import Landing, PullRequest, QueueResult, QueueRun, Revert, Task
from tasks.models.facts import Result, Verdict
from tasks.records.contract import Loosening
from tasks.records.deliveries import PendingHandback
from tasks.records.facts import EvidenceRow, ReviewRow
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.results import Stage
from tasks.verdict.snapshot import Snapshot
from tasks.verdict.table import GATES, gate_results, judge
from tasks.work.commits import Work
from tasks.workspace.config import ChecksPolicy, Config, Gates, GitHub, RequiredCheck, ReviewPolicy
from tasks.workspace.reading import UncommittedRules

pytestmark = pytest.mark.usefixtures("workspace")  # Suggested commands name its folders.

NOW = datetime(2026, 3, 2, tzinfo=UTC)
HEAD, OLD, MAIN, TREE = "a" * 40, "b" * 40, "c" * 40, "d" * 40
TESTS = RequiredCheck("tests", "make test", junit="junit.xml", tests=("tests/**",))
ON_GITHUB = RequiredCheck("build", github="build")
SUBMIT, QUEUE, MERGE, DONE = Stage
ALL, LATER = "submit queue merge done", "queue merge done"


def review(verdict=Verdict.APPROVE, domain="reviewer", commit=HEAD, id=10, **more):
    said = (domain, domain, verdict, commit, "", commit != HEAD, False, False, "")
    return structs.replace(ReviewRow(id, "T-1", domain, NOW, *said), **more)


def ran(result=Result.PASS, command="make test", **more):
    blank = dict.fromkeys(("artifact", "artifact_type", "regression_pack", "notes"), "")
    usual = {"id": 5, "task_id": "T-1", "actor": "builder", "created_at": NOW, "observed": True}
    usual |= {"commit": HEAD, "tree": TREE, "check": "tests", "dirty": False, "retracted": False}
    usual |= {"duration_seconds": 1, "retraction_reason": "", "retried_tests": []}
    usual |= {"elsewhere": False, "source": "", "ran_on": ""}
    return EvidenceRow(command_text=command, result=result, **blank | usual | more)


def on_github(name="build", result=Result.PASS, **more):
    return ran(result, f"GitHub: {name}", check="", source="github", **more)


def work(*paths, landing=None, uncommitted=()):
    files = [ChangedFile(path, "modified") for path in (*paths, *uncommitted)]
    changes = Changes(HEAD, MAIN, MAIN, None, files, bool(paths))
    return Work("work", changes._replace(in_no_commit=frozenset(uncommitted)), landing)


def merges(*files, side="main"):
    return ((Base(side, MAIN), Merge(HEAD, MAIN, TREE, not files, list(files))),)


def queued(state, commit=HEAD, main=MAIN, **more):
    more = {"reason": "it fails", "commands": ["make test"], "tested": "e" * 40} | more
    return QueueResult(run=QueueRun(main=main), state=state, commit=commit, **more)


def landed(how="merge", commit="e" * 40):
    return {"work": work("src/a.py", landing=Landing(how=how, commit=commit)), "merges": ()}


def moved(direction, old=OLD, **more):
    return {"git": {"pointer_moves": (PointerMove("lib", old, HEAD, direction, **more),)}}


def proven(task=(), git=(), gates=(), config=(), **facts):
    """A task that may be merged, but for what the arguments change."""
    own = {"status": "review", "owner": "builder", "branch": "work", "commit": HEAD}
    own |= {"review_domains": ["reviewer"]} | dict(task)
    seen = {"work": work("src/a.py"), "head": HEAD, "tree": TREE, "merges": merges()}
    seen |= {"same_change": frozenset({HEAD})} | dict(git)
    found = {"tests_kept": ["pass", "all are kept"], "fails_before": ["pass", "one was red"]}
    snapshot = Snapshot(
        Task(id="T-1", **own),
        Config(gates=Gates(**dict(gates)), **{"checks": (TESTS,)} | dict(config)),
        GitSnapshot(**seen),
        domains=["reviewer"],
        reviews=[review()],
        has_contributors=True,
        checks=[TESTS],
        needed_checks=[TESTS],
        evidence=[ran()],
        comparisons={"make test": found},
    )
    return replace(snapshot, **facts)


NO_GIT = {
    "work": None,
    "head": "",
    "tree": "",
    "merges": (),
    "problem": Refusal("no_repository", ""),
}
GONE = NO_GIT | {"problem": Refusal("branch_missing", "The branch is gone.")}
NO_REPORT = {"needed_checks": [RequiredCheck("tests", "make test")]}
NO_CHECKS = {"checks": [], "needed_checks": [], "evidence": []}
GITHUB = {"checks": [ON_GITHUB], "needed_checks": [ON_GITHUB], "config": {"github": GitHub()}}
UNREPORTED = GITHUB | {"pull_request": PullRequest(head=HEAD, unreported=["build"])}
FAILED, OTHER = ran(Result.FAIL), {"command": "make e2e", "check": ""}
SENT_BACK = {"reviews": [review(Verdict.CHANGES)]}
PULL = {"config": {"github": GitHub()}}
PACK = {"regression_packs": ["login"]}
IN_PACK = OTHER | {"regression_pack": "login"}

# By gate: what differs from a proven task, and each result's outcome, stages and some of its words.
CASES = {
    "reviews": [
        ({}, ("pass", "", "reviewer approved")),
        ({"reviews": []}, ("fail", LATER, "reviewer has not approved")),
        (SENT_BACK, ("fail", LATER, "wants changes")),
        ({"reviews": [review(), review(Verdict.REJECT, id=11)]}, ("fail", LATER, "rejected it")),
        ({"reviews": [review(dismissed=True)]}, ("fail", LATER, "has not approved")),
        ({"reviews": [review(commit=OLD)]}, ("fail", LATER, "lapsed")),
        ({"reviews": [review(commit="")]}, ("fail", LATER, "lapsed")),
        ({"reviews": [review(lapsed="it was asked for more")]}, ("fail", LATER, "asked for more")),
        ({"reviews": [review(commit=OLD)], "carried": {10}}, ("pass", "", "carries over")),
        (
            {"reviews": [review(commit=OLD)], "git": {"same_change": {HEAD, OLD}}},
            ("pass", "", "carries over"),
        ),
        ({"domains": ["reviewer", "security"]}, ("fail", LATER, "security has not approved")),
        ({"reviews": [review(), review(Verdict.CHANGES, "ops")]}, ("warn", "", "not required")),
        (
            {
                "reviews": [review(), review(Verdict.CHANGES, "ops")],
                "loosenings": [Loosening("review_domains", ["ops"], [])],
            },
            ("fail", LATER, "took that domain away"),
        ),
        ({"domains": [], "reviews": []}, ("off", "", 'review = "none"')),
        ({"reviews": [], "stage": SUBMIT},),
        (SENT_BACK | {"stage": SUBMIT}, ("fail", ALL, "sent this very commit back")),
        (SENT_BACK | {"stage": SUBMIT, "summary": "It is meant."},),
    ],
    "independence": [
        ({}, ("pass", "", "no approval came from a contributor")),
        ({"reviews": []},),
        ({"own_reviews": {10}}, ("fail", LATER, "came from a contributor")),
        ({"own_reviews": {10}, "gates": {"review": ReviewPolicy.SELF}}, ("off", "", '"self"')),
        ({"own_reviews": {10}, "gates": {"review": ReviewPolicy.NONE}}, ("fail", LATER, "came")),
        ({"own_reviews": {10}, "gates": {"review": ReviewPolicy.NONE}, "domains": []},),
        (
            {"has_contributors": False, "worktree_reviews": {10}},
            ("unknown", LATER, "nobody has claimed it"),
        ),
    ],
    "checks": [
        ({}, ("pass", "", "tests passed at aaaaaaaaaaaa")),
        ({"evidence": []}, ("fail", "submit merge done", "tests has not run")),
        ({"evidence": [ran(tree=OLD)]}, ("fail", "submit merge done", "has not run")),
        ({"evidence": [ran(check="")]}, ("fail", "submit merge done", "has not run")),
        ({"evidence": [FAILED]}, ("fail", ALL, "tests failed (evidence 5)")),
        ({"evidence": [ran(Result.PARTIAL)]}, ("fail", ALL, "did not finish")),
        ({"evidence": [FAILED, ran()]}, ("warn", "", "flaky")),
        (
            {"evidence": [ran(Result.FAIL, "make all"), ran()]},
            (
                "warn",
                "",
                "`make all` (evidence 5), and then it was changed to `make test`",
            ),
            ("pass", "", "tests passed"),
        ),
        (
            {"evidence": [ran(Result.FAIL, "make lint", check="lint"), ran()]},
            ("warn", "", "no longer required"),
            ("pass", "", "tests passed"),
        ),
        (NO_REPORT, ("pass", "", "dropped tests are not looked for")),
        (NO_REPORT | {"evidence": [FAILED, ran()]}, ("warn", "", "tests are not looked for")),
        (
            NO_REPORT | {"evidence": [], "queue_results": [queued("passed")]},
            ("pass", "", "dropped tests are not looked for"),
        ),
        ({"needed_checks": []}, ("pass", "", "no required check covers")),
        (NO_CHECKS, ("unknown", LATER, "no check is configured")),
        (NO_CHECKS | {"gates": {"checks": ChecksPolicy.NONE}}, ("off", "", 'checks = "none"')),
        ({"evidence": [FAILED], "gates": {"checks": ChecksPolicy.NONE}}, ("fail", ALL, "failed")),
        ({"contributors_chose_checks": True}, ("unknown", LATER, "a contributor chose")),
        ({"git": GONE}, ("unknown", LATER, "The branch is gone")),
        (
            {"git": NO_GIT, "gates": {"git": False}, "evidence": [ran(tree="")]},
            ("pass", "", "passed when last run"),
        ),
        ({"evidence": [], "queue_results": [queued("passed")]}, ("pass", "", "in the queue")),
        (
            {"evidence": [], "queue_results": [queued("passed", main=OLD)]},
            ("fail", "submit merge done", "has not run"),
        ),
        (
            {"evidence": [], "queue_results": [queued("passed")], "git": landed()},
            ("pass", "", "in the queue"),
        ),
        (
            {"evidence": [], "queue_results": [queued("passed")], "git": landed(commit=OLD)},
            ("fail", "submit merge done", "has not run"),
        ),
        ({"evidence": [FAILED], "queue_results": [queued("passed")]}, ("fail", ALL, "failed")),
        (GITHUB, ("unknown", LATER, "waits for the checks of its pull request")),
        (GITHUB | {"evidence": [on_github()]}, ("pass", "", "build passed")),
        (
            GITHUB | {"evidence": [on_github(ran_on="merge")]},
            ("pass", "", "GitHub ran build on the commit's merge with"),
        ),
        (
            GITHUB | {"evidence": [on_github(result=Result.FAIL, ran_on="merge")]},
            ("fail", ALL, "build failed on the commit's merge with"),
        ),
        (GITHUB | {"evidence": [on_github(ran_on="base")]}, ("warn", "", "never see the change")),
        (UNREPORTED, ("unknown", LATER, "It reported no other. Its workflow was not started")),
        (
            UNREPORTED | {"evidence": [on_github("audit"), on_github("build / unit")]},
            ("unknown", LATER, "It reported `build / unit`, `audit`. A matrix or a called"),
        ),
        (
            GITHUB | {"pull_request": PullRequest(head=OLD, unreported=["build"])},
            ("unknown", LATER, "waits for the checks of its pull request"),
        ),
        ({"task": {"no_change": True}, "git": {"work": work()}},),
    ],
    "tests_kept": [
        ({}, ("pass", "", "all are kept")),
        ({"comparisons": {"make test": {"tests_kept": ["warn", "x"]}}}, ("warn", "", "x")),
        ({"comparisons": {}}, ("unknown", "", "has not been held against its base")),
        ({"evidence": [FAILED]},),
    ],
    "fails_before": [
        ({}, ("pass", "", "one was red")),
        ({"comparisons": {"make test": {"fails_before": ["warn", "x"]}}}, ("warn", "", "x")),
        ({"comparisons": {"make test": {}}},),
    ],
    "check_settings": [
        ({},),
        ({"git": {"check_settings": ("conftest.py",)}}, ("warn", "", "in conftest.py")),
    ],
    "no_failing_evidence": [
        ({}, ("pass", "", "no command's latest result fails")),
        ({"evidence": []},),
        ({"evidence": [FAILED]}, ("pass", "", "no other command's")),
        ({"evidence": [ran(Result.FAIL, **OTHER)]}, ("fail", ALL, "`make e2e` is fail")),
        ({"evidence": [ran(Result.FAIL, **OTHER), ran(**OTHER)]}, ("pass", "", "no command's")),
        (
            {"evidence": [ran(Result.FAIL, **OTHER), ran(observed=False, **OTHER)]},
            ("fail", ALL, "run it again on its branch"),
        ),
        (
            {"evidence": [ran(Result.FAIL, source="github", tree=OLD, commit=OLD, **OTHER)]},
            ("pass", "", "no other command's"),
        ),
    ],
    "evidence": [
        ({"evidence": []},),
        ({"gates": {"require_evidence_before_done": True}}, ("pass", "", "evidence 5")),
        (
            {"gates": {"require_evidence_before_done": True}, "evidence": []},
            ("fail", ALL, "there is no passing evidence"),
        ),
        ({"gates": {"require_observed_evidence": True}}, ("pass", "", "on a clean tree")),
        (
            {"gates": {"require_observed_evidence": True}, "evidence": [ran(dirty=True)]},
            ("fail", ALL, "there is no observed pass"),
        ),
    ],
    "regression_pack": [
        ({},),
        (PACK, ("fail", ALL, "login has no evidence")),
        (PACK | {"evidence": [ran(**IN_PACK)]}, ("pass", "", "login passed")),
        (PACK | {"evidence": [ran(Result.FAIL, **IN_PACK)]}, ("fail", ALL, "not covered")),
        (PACK | {"evidence": [ran(Result.BLOCKED, **IN_PACK)]}, ("fail", ALL, "no reason")),
        (
            PACK | {"evidence": [ran(Result.BLOCKED, notes="No VPN", **IN_PACK)]},
            ("warn", "", "release-blocking: No VPN"),
        ),
    ],
    "git": [({},), ({"gates": {"git": False}}, ("off", "", "git = false"))],
    "branch": [
        ({},),
        ({"git": GONE}, ("unknown", ALL, "The branch is gone")),
        ({"scope_problem": Refusal("invalid_pattern", "No pattern.")}, ("unknown", ALL, "No pat")),
        ({"git": GONE, "gates": {"git": False}},),
    ],
    "head": [
        ({}, ("pass", "", "at the task's commit")),
        ({"task": {"commit": OLD}}, ("warn", "", "has moved on from bbbbbbbbbbbb")),
        ({"task": {"commit": OLD}, "git": {"same_change": {OLD}}}, ("pass", "", "same change")),
        ({"git": {"newer_head": OLD}}, ("warn", "", "these gates are of aaaaaaaaaaaa")),
        ({"task": {"commit": ""}}, ("warn", "", "nobody was asked to review")),
        ({"git": landed()},),
    ],
    "changes": [
        ({}, ("pass", "", "it changes src/a.py")),
        ({"git": {"work": work()}}, ("fail", ALL, "no commit changes anything")),
        ({"git": {"work": work(uncommitted=["a"])}}, ("fail", ALL, "no commit changes anything")),
        ({"git": {"work": work()}, "task": {"no_change": True}}, ("pass", "", "as it said")),
        ({"task": {"no_change": True}}, ("pass", "", "it changes src/a.py")),
        ({"git": {"work": work()}, "has_real_children": True}, ("pass", "", "rests on")),
        ({"git": {"work": None}, "task": {"branch": ""}}, ("unknown", ALL, "it has no branch")),
        (
            {"git": {"work": work()}, "has_real_children": True, "children_prove_nothing": True},
            ("warn", "", "closed without proof"),
        ),
        ({"lane_base": "below"}, ("fail", LATER, "stacked on below")),
        ({"lane_base": "below", "bases": ["T-2"]}, ("fail", "merge done", "stacked on below")),
        ({"git": {"work": work(".fairway/config.toml")}}, ("warn", "", "how all work is judged")),
    ],
    "committed": [
        ({},),
        ({"unsaved": "It has changes", "stage": SUBMIT}, ("fail", ALL, "It has changes")),
        ({"git": {"marked_files": ("src/a.py",)}}, ("fail", ALL, "conflict markers")),
    ],
    "scope": [
        ({}, ("pass", "", "no forbidden file changed")),
        ({"violations": ["src/a.py"]}, ("fail", ALL, "must not touch: src/a.py")),
        ({"drift": ["src/a.py"]}, ("warn", "", "outside its paths: src/a.py")),
        (
            {"violations": ["db"], "git": {"work": work("src/a.py", uncommitted=["db"])}},
            ("warn", "", "uncommitted changes to what it must not touch: db"),
        ),
        ({"violations": ["src/a.py"], "git": landed()}, ("fail", ALL, "must not touch")),
    ],
    "clean_merge": [
        ({}, ("pass", "", "merges cleanly into main")),
        ({"git": {"merges": merges("src/a.py")}}, ("fail", ALL, "conflicts with main: src/a.py")),
        ({"git": {"merges": merges() + merges(side="origin/main")}}, ("warn", "", "diverged")),
        ({"git": landed()},),
    ],
    "submodules": [
        ({},),
        (moved(Direction.FORWARDS), ("pass", "", "moves the submodule lib forwards")),
        (moved(Direction.FORWARDS, old=""), ("pass", "", "adds the submodule lib")),
        (moved(Direction.FORWARDS, is_unpushed=True), ("warn", "", "has not been pushed")),
        (moved(Direction.BACKWARDS), ("warn", "", "lib backwards, from bbbbbbbbbbbb")),
        (moved(Direction.SIDEWAYS), ("warn", "", "drops commits")),
        (moved(Direction.UNKNOWN), ("warn", "", "no copy of the submodule lib")),
    ],
    "dependencies": [
        ({},),
        ({"open_dependencies": ["T-2"]}, ("fail", "merge", "it needs T-2")),
        ({"git": {"brings_along": ("T-3",)}}, ("fail", "merge", "it needs T-3")),
        ({"reverted_dependency": "T-2"}, ("fail", "merge", "T-2, which was reverted")),
        ({"git": {"brings_cancelled": ("T-4",)}}, ("warn", "", "T-4, which was cancelled")),
    ],
    "queue": [
        ({},),
        ({"queue_results": [queued("failed")]}, ("fail", "merge done", "it fails")),
        ({"queue_results": [queued("failed", main=OLD)]}, ("fail", "merge done", "fails")),
        (
            {"queue_results": [queued("conflict", others={"T-2": OLD})]},
            ("fail", "merge done", "left out"),
        ),
        ({"queue_results": [queued("conflict")]},),
        ({"queue_results": [queued("failed"), queued("passed")]},),
        ({"queue_results": [queued("failed", commit=OLD)]},),
        ({"queue_results": [queued("failed")], "git": landed()},),
    ],
    "pull_request": [
        (PULL | {"pull_request": PullRequest(number=7, state="open", head=HEAD)},),
        (
            PULL | {"pull_request": PullRequest(number=7, state="open", head=OLD)},
            ("warn", "", "#7 was last seen at bbbbbbbbbbbb"),
        ),
        (PULL | {"pull_request": PullRequest(number=7, state="closed", head=OLD)},),
    ],
    "landed": [
        ({},),
        ({"stage": DONE}, ("fail", LATER, "its change is not on main")),
        ({"stage": DONE, "git": GONE}, ("unknown", LATER, "The branch is gone")),
        ({"stage": DONE, "git": landed()}, ("pass", "", "it reached main")),
        ({"stage": DONE, "git": landed("reported")}, ("warn", "", "is said to be in")),
        (
            {"stage": DONE, "git": landed("reported"), "closer_contributed": True},
            ("fail", LATER, "a contributor cannot close it"),
        ),
        ({"stage": DONE, "git": {"work": work()}, "task": {"no_change": True}},),
        ({"git": landed(), "revert": Revert(commit=OLD)}, ("fail", LATER, "reverted in bbbb")),
        ({"revert": Revert(state="accepted")}, ("fail", LATER, "reverted by a reset")),
        ({"revert": Revert(commit=OLD, is_partial=True)}, ("fail", LATER, "partly reverted")),
        ({"git": landed(), "revert": Revert(state="undone")}, ("pass", "", "it reached main")),
        ({"revert": Revert(state="reopened")},),
        (
            {"stage": DONE, "git": {"work": work()}, "task": {"no_change": True}}
            | {"revert": Revert(state="reopened")},
            ("fail", LATER, "its new change is not on main"),
        ),
    ],
    "rules": [
        ({},),
        (
            {"uncommitted_rules": UncommittedRules(("checks",), "checks differ", "git commit")},
            ("warn", "", "checks differ"),
        ),
    ],
    "contract": [
        ({}, ("pass", "", "no contributor has loosened it")),
        ({"loosenings": [Loosening("acceptance", ["Fast"], [])]}, ("fail", LATER, "Fast")),
        ({"contract_warnings": ["a line was added"]}, ("warn", "", "a line was added")),
        ({"has_contributors": False},),
    ],
    "handoff": [
        ({},),
        ({"gates": {"require_handoff_before_merge_ready": True}}, ("fail", LATER, "no handoff")),
        (
            {"gates": {"require_handoff_before_merge_ready": True}, "has_handoff": True},
            ("pass", "", "a handoff is recorded"),
        ),
    ],
    "handbacks": [
        ({}, ("pass", "", "no handback is pending")),
        (
            {"pending_handbacks": [PendingHandback(3, "ops", "", False)]},
            ("fail", "merge done", "handback 3 to ops"),
        ),
    ],
    "children": [
        ({},),
        ({"open_children": ["T-2"]}, ("warn", "done", "unfinished children: T-2")),
        ({"open_children": ["T-2"], "stage": DONE}, ("fail", "done", "T-2")),
        (
            {"open_children": ["T-2"], "has_real_children": True, "git": {"work": work()}},
            ("fail", LATER, "T-2"),
        ),
    ],
    "status": [
        ({},),
        ({"task": {"status": "todo"}}, ("fail", LATER, "nobody has started it")),
        ({"task": {"status": "cancelled"}}, ("fail", LATER, "it is cancelled")),
        ({"task": {"status": "blocked"}, "status_reason": "Legal"}, ("fail", LATER, "Legal")),
        ({"is_reopened": True}, ("warn", "", "reopened")),
        ({"is_reopened": True, "closer_contributed": True}, ("fail", LATER, "reopened")),
        ({"task": {"status": "done"}, "was_closed_by_hand": True}, ("warn", "", "by hand")),
    ],
}


@pytest.mark.parametrize(
    ("gate", "changed", "expected"),
    [(gate, changed, expected) for gate in CASES for changed, *expected in CASES[gate]],
)
def test_a_gate_on_a_snapshot(gate, changed, expected):
    results = gate_results(gate, proven(**changed))
    assert [(r.outcome, " ".join(r.stops)) for r in results] == [row[:2] for row in expected]
    for result, (_outcome, _stages, words) in zip(results, expected, strict=True):
        assert words in result.detail


def test_every_gate_has_its_cases():
    assert {*CASES} == {gate.name for gate in GATES}


def test_only_evidence_handbacks_and_children_cannot_be_waived():
    firm = [gate.name for gate in GATES if not gate.waivable]
    assert firm == ["evidence", "handbacks", "children"]


@pytest.mark.parametrize("is_required", [True, False])
def test_a_failure_can_be_waived_unless_evidence_is_required(is_required):
    gates = {"require_evidence_before_done": is_required}
    snapshot = proven(evidence=[ran(Result.FAIL, **OTHER)], gates=gates)
    assert gate_results("no_failing_evidence", snapshot)[0].waivable != is_required


@pytest.mark.parametrize(
    ("changed", "ready", "headline"),
    [
        ({}, True, "ready to merge: every gate is met"),
        ({"git": landed()}, True, "ready to close: every gate is met"),
        ({"drift": ["src/a.py"]}, True, "in doubt: 1 gate warns"),
        (NO_CHECKS, False, "not proven: 1 gate could not be checked"),
        (NO_CHECKS | {"reviews": []}, False, "not ready: 2 gates are unmet"),
        ({"task": {"status": "blocked"}, "status_reason": "Legal"}, False, "blocked: Legal"),
        (
            {"gates": {"review": ReviewPolicy.SELF}},
            True,
            "ready to merge: every gate that is on is met (off: independence)",
        ),
    ],
)
def test_the_headline_sums_up_the_gates(changed, ready, headline):
    verdict = judge(proven(**changed))
    assert (verdict.ready, verdict.headline) == (ready, headline)
