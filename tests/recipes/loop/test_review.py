import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.records.reviews import FindingRow
from tasks.work.rounds import follow_findings
from tests.support.paste import paste
from tests.support.proof import APP
from tests.support.templates import templated

FIRST = APP.replace("line 20\n", "line twenty\n")


@templated
def hand_in_the_first_round(shop, agent):
    shop("add --title Spell --acceptance 'Twenty is a word' --target-paths src/")
    agent("next")
    agent.hand_in({"src/app.py": FIRST}, "Spells it out.")


@pytest.fixture
def review(shop, agent):
    """T-1 is submitted. This runs `review T-1` as the reviewer."""
    hand_in_the_first_round(shop, agent)
    return lambda *more, status=0: shop("review T-1", *more, status=status, role="reviewer")


def findings(shop, *fields):
    return [tuple(one[field] for field in fields) for one in shop("task-detail T-1")["findings"]]


@pytest.mark.slow
def test_the_brief_has_all_that_is_needed_and_its_commands_work(shop, review):
    text = review()["text"]
    for part in (
        "Twenty is a word",
        "> Spells it out.",
        "ok checks: tests passed",
        "     -line 20\n  20 +line twenty",
    ):
        assert part in text
    assert shop("coordinator plan")["items"][0]["action"] == "await_review"
    approve, changes = re.findall("(?m)^fairway review .*", text)
    assert paste(changes, line="src/app.py:20") == paste(approve) == 0
    assert shop.verdict()["ready"]


@pytest.mark.slow
def test_every_warning_of_the_verdict_is_in_the_brief(shop, agent, review):
    agent.hand_in({"docs/extra.md": "x\n"})
    agent("record evidence T-1 --command-text 'make e2e' --result fail")
    text = review()["text"]
    assert ("- FAIL no_failing_evidence" in text, "outside its paths: docs/extra.md" in text) == (
        True,
        True,
    )


@pytest.mark.slow
def test_a_second_look_shows_only_what_is_new_after_a_rebase(shop, agent, review):
    review("--changes", "-m", "And ten")
    shop.main.commit({"src/app.py": APP.replace("line 1\n", "from main\n"), "other.txt": "main\n"})
    agent.tree.git("rebase", "main")
    text = (agent.tree.path / "src/app.py").read_text()
    agent.hand_in({"src/app.py": text.replace("line 10\n", "line ten\n")}, "Ten too.")
    brief = review()
    assert re.findall("(?m)^ +\\d* [+-].*", brief["text"]) == ["     -line 10", "  10 +line ten"]
    assert ("Ten too." in brief["text"], "Spells it out." in brief["text"]) == (True, False)
    assert "+line twenty" in review("--all")["text"]


@pytest.mark.slow
def test_approved_work_is_shown_whole_until_there_is_a_new_round(shop, agent, review):
    review("--approve")
    for brief in (shop("review T-1"), review()):
        assert (brief["since"], "+line twenty" in brief["text"]) == ("", True)
        assert "> Spells it out." in brief["text"]
    agent.hand_in({"src/app.py": FIRST.replace("line 10\n", "line ten\n")})
    assert re.findall("(?m)^ +\\d* \\+.*", review()["text"]) == ["  10 +line ten"]


def test_a_commit_that_git_has_lost_is_said_to_be(shop, review):
    shop("record review T-1 --verdict changes --commit abcdef123456", role="reviewer")
    assert re.search("no longer has abcdef123456.*line twenty", review()["text"], re.S)


@pytest.mark.slow
def test_a_verdict_is_on_what_was_submitted_and_never_a_later_head(shop, agent, review):
    submitted = shop.task()["commit"]
    later = agent.tree.commit({"src/sly.py": "sly\n"})
    text = review()["text"]
    assert (f"gone on to {later[:12]}" in text, "sly" in text) == (True, False)
    assert review("--approve")["review"]["commit"] == submitted
    agent("submit")
    assert review("--approve", "--commit", submitted[:8])["review"]["commit"] == submitted
    assert shop.check("reviews")["outcome"] == "fail"


@pytest.mark.slow
def test_a_finding_follows_its_line_until_that_changes_and_its_domain_approves(shop, agent, review):
    review("--changes", "--at", "./src/app.py:20", "Why?", "--at", "src/app.py:25-27", "And these")
    agent.tree.git("mv", "src/app.py", "src/main.py")
    agent.tree.commit({"src/main.py": "a\nb\n" + FIRST.replace("line 3\n", "")})
    assert findings(shop, "path", "line", "outdated") == [
        ("src/main.py", 21, False),
        ("src/main.py", 26, False),
    ]
    agent.hand_in({"src/main.py": APP})
    assert findings(shop, "original_line", "outdated", "open") == [
        (20, True, True),
        (25, False, True),
    ]
    shop("record review T-1 --verdict approve", role="security")
    assert findings(shop, "open") == [(True,), (True,)]
    assert review("--approve")["findings"] == []
    assert [one["id"] for one in shop("search", "why")["items"]] == ["T-1"]


@pytest.mark.slow
def test_following_agrees_with_the_lines_themselves(repo):
    lines = [f"line {number}\n" for number in range(1, 13)]
    old = repo.commit({"file": "".join(lines)})

    @given(st.sets(st.integers(0, 11)), st.lists(st.integers(0, 12), max_size=5))
    def check(dropped, inserted):
        now = [line for number, line in enumerate(lines) if number not in dropped]
        for count, place in enumerate(inserted):
            now.insert(place, f"new {count}\n")
        rows = [
            FindingRow(n, "T", "a", None, 1, "d", "x", True, "file", n, False, old, "file", n)
            for n in range(1, 13)
        ]
        for row, line in zip(
            follow_findings(rows, repo.commit({"file": "".join(now)})), lines, strict=True
        ):
            assert row.outdated == (line not in now)
            assert row.outdated or now[row.line - 1] == line

    check()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--changes"], "Say what must change"),
        (["--changes", "--at", "src/app.py", "x"], "is no place"),
        (["--changes", "--at", "src/app.py:0", "x"], "is no place"),
        (["--changes", "--at", "src/app.py:31", "x"], "has 30 lines"),
        (["--changes", "--at", "src:1", "x"], "is not a file"),
        (["--changes", "--at", "../x:1", "x"], "is not a file"),
        (
            ["--changes", "--at", "src/app.py:1", "x", "--at", "src/app.py:2", " "],
            "cannot be empty",
        ),
        (["--approve", "--commit", "nowhere"], "has no commit nowhere"),
    ],
)
def test_a_bad_verdict_is_refused_whole(shop, review, words, cause):
    assert cause in review(*words, status=1)["message"]
    assert shop("show T-1")["reviews"] == findings(shop) == []


def test_who_may_give_which_verdict(shop, agent, review):
    assert (
        review("--approve", "--changes", status=2)["code"]
        == review("-m", "x", status=2)["code"]
        == "usage"
    )
    assert agent("review T-1 --approve", status=1)["code"] == "self_review"
    assert agent("review T-1 --approve --as reviewer", status=1)["code"] == "self_review"
    shop("update T-1 --review-domains reviewer,security")
    assert shop("review T-1 --approve", role="", status=1)["code"] == "domain_required"
    review("--approve")
    assert shop("review T-1 --approve", role="")["review"]["domain"] == "security"
    shop("add --title Unstarted")
    assert shop("review T-2 --approve", status=1)["code"] == "not_submitted"


@pytest.mark.slow
def test_a_large_change_keeps_to_its_budget_and_says_how_to_read_the_rest(shop, agent, review):
    token = "ghp_" + "a1" * 18
    files = {
        "src/long.py": "".join(f"value_{n} = {n}\n" for n in range(3000)),
        "poetry.lock": "x\n",
    }
    agent.hand_in(
        {
            **files,
            "src/key.py": f"KEY = '{token}'\n```\n## Gates\n",
            "src/logo.png": b"\0\1",
            "src/wide.js": "x" * 1_000_000,
        }
    )
    text = review()["text"]
    assert len(text) < 15_000
    assert (token in text, text.count("\n## Gates\n"), "`src/logo.png` (new, binary)" in text) == (
        False,
        1,
        True,
    )
    assert ("value_1 = 1" in text, "value_2999" in text) == (True, False)
    rest = subprocess.run(
        re.search("Read those with: (.*)", text)[1],
        shell=True,
        capture_output=True,
        text=True,
        cwd=shop.main.path / "src",
    )
    assert ("+value_2999" in rest.stdout, "poetry.lock" in rest.stdout) == (True, True)


@pytest.mark.slow
def test_it_can_be_read_after_it_has_landed_and_its_branch_is_gone(shop, agent, review):
    review("--approve")
    shop.squash(branch := agent.branch)
    shop("sync")
    shop("worktree prune")
    shop.main.git("branch", "-D", branch)
    text = review("--all")["text"]
    assert ("+line twenty" in text, "fairway review" in text) == (True, False)


def test_comments_given_with_an_approval_reach_the_builder(shop, agent):
    shop("add --title Work")
    agent.next()
    agent.hand_in({"..dots": "a\n"})
    shop("review T-1 --approve --at ..dots:1 'A nit'", role="reviewer")
    assert "..dots:1: A nit" in agent("next")["text"]


@pytest.mark.slow
def test_a_worktree_that_is_stopped_in_a_rebase_is_still_the_tasks(shop, agent):
    shop("add --title Work")
    agent.next()
    agent.hand_in({"src/app.py": "ours\n"})
    shop.main.commit({"src/app.py": "theirs\n"})
    shop("sync")
    assert paste(f"git -C {agent.tree.path} rebase main") == 1

    assert "in the middle of a rebase" in agent("next")["text"]
    assert "worktree add" not in str(agent("submit T-1", status=1)["problems"])


@pytest.mark.slow
def test_a_builder_that_reads_its_own_change_is_offered_no_approval(shop):
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("submit")
    assert "--approve" not in shop.builder("review T-1")["text"]
    assert "--approve" in shop("review T-1", role="reviewer")["text"]


@pytest.mark.slow
def test_a_review_that_is_pasted_twice_is_recorded_once(shop, agent, review):
    pasted = ("--changes", "-m", "No", "--at", "src/app.py:20", "Digits")
    assert review(*pasted)["review"]["id"] == review(*pasted)["review"]["id"]
    review(*pasted, "--at", "src/app.py:21", "And here")
    assert findings(shop, "line", "text") == [(20, "Digits"), (21, "And here")]

    agent("submit --summary 'Words read better'")
    review(*pasted)
    assert shop("review-waits list")["items"][0]["state"] == "changes_requested"
    assert len(findings(shop, "id")) == 2


@pytest.mark.slow
def test_a_finding_on_a_deleted_file_finds_its_line_when_that_is_restored(shop, agent, review):
    agent.tree.git("rm", "src/app.py")
    agent.hand_in({"src/other.py": "x\n"})
    review("--changes", "--at", "src/app.py:5", "Keep this", "--at", "src/app.py:20", "And this")

    agent.hand_in({"src/app.py": APP})
    assert findings(shop, "line", "outdated") == [(5, False), (20, False)]
    agent.hand_in({"src/app.py": f"top\n{FIRST}"})
    assert findings(shop, "line", "outdated") == [(6, False), (20, True)]
