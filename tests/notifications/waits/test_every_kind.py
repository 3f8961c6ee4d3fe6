"""Each kind of wait is seen everywhere, and each of its commands moves its row."""

from datetime import timedelta

import pytest

from notifications.waits.kinds import WAITS
from notifications.waits.structs import Kind
from tests.fairway_site.conftest import read
from tests.support.cli import ROOT
from tests.support.github import github, pull_of
from tests.support.hooks import hook
from tests.support.linear import linear
from tests.support.paste import acting, paste, standing
from tests.support.proof import shop

__all__ = ["github", "linear", "read", "shop"]


def review_wait(shop, _later):
    shop.submitted()


def review_complete(shop, _later):
    shop.approved()


def completion_handback(shop, _later):
    shop.start()
    shop.builder("record completion-handback T-1 --to coordinator --next-action Decide")


def handoff(shop, _later):
    shop.start()
    shop.builder("record handoff T-1 --to security --payload Look")


def closeout(shop, _later):
    shop.start()
    shop.builder("live-window record T-1 --phase closeout")


def wait(shop, _later):
    shop.start()
    shop.builder("wait add --task T-1 --on CI")


def stale_claim(shop, later):
    shop.start()
    later(13)


def stale_checkpoint(shop, later):
    shop.start()
    shop.builder("checkpoint record T-1 --summary Halfway --target-close-by 1h")
    later(2)


def unmet_gates(shop, _later):
    shop.approved()
    shop.tree.commit({"src/more.py": "more\n"})
    shop("sync")


def queue_failed(shop, _later):
    shop.approved()
    shop.main.commit({"test.sh": "! ls src/new.py\n"})
    shop("queue test", status=1)


def _with_a_pull_request(shop):
    github = shop.fixture("github")
    shop.main.commit()
    review_wait(shop, None)
    return pull_of(shop, github)


def pull_request_failed(shop, _later):
    _with_a_pull_request(shop).check("build", "FAILURE")
    shop("sync")


def pull_request_closed(shop, _later):
    _with_a_pull_request(shop).close()
    shop("sync")


def pull_request_merged(shop, _later):
    _with_a_pull_request(shop).close(merged_as=shop.tree.git("rev-parse", "HEAD"))
    shop.tree.push_unseen()
    shop("sync")


def issue_cancelled(shop, _later):
    shop.fixture("linear").add("ENG-1", state="Canceled")
    shop("add T-1 --title Work --lane work --external-ref ENG-1")
    shop("sync")


def issue_not_ready(shop, _later):
    shop.fixture("linear").add("ENG-1", state="Backlog")
    shop("add T-1 --title Work --lane work --external-ref ENG-1")
    shop("sync")


def tracker_failed(shop, _later):
    shop.fixture("github").troubles = ["bad_token"]
    shop("sync")


def agent_waiting(shop, _later):
    hook("PermissionRequest", shop.start().path)


def agent_stalled(shop, _later):
    hook("StopFailure", shop.start().path, error="rate_limit")


def memory_review(shop, later):
    shop("memory update --track pay --owner builder --review-by 1h")
    later(2)


def question(shop, _later):
    shop.start()
    shop.builder("ask T-1 Which? --option=-1 --option @file --option", "it's $(this)")


def blocked(shop, _later):
    shop.start()
    shop.builder("set-status T-1 blocked --reason 'No key'")


def escalated(shop, _later):
    review_wait(shop, _later)
    shop("review T-1 --reject -m 'Wrong approach'", role="reviewer")


def awaiting_merge(shop, _later):
    shop.approved()
    shop("inbox")


def conflict(shop, _later):
    shop.submitted(files={"src/app.py": "theirs\n"})
    shop.main.commit({"src/app.py": "ours\n"})
    shop("sync")


def unmerged(shop, _later):
    shop.approved()
    shop("set-status T-1 done --override --reason Later")


def landed_open(shop, _later):
    shop.start().commit({"src/new.py": "new\n"})
    shop.merge()
    shop("sync")


def reverted(shop, _later):
    shop.approved()
    commit = shop.merge()
    shop("sync")
    shop.main.git("revert", "--no-edit", "--mainline", "1", commit)
    shop("sync")


def unattended(shop, _later):
    shop("add T-1 --title Work --lane work")
    shop("set-status T-1 in_progress")


def orphaned(shop, _later):
    shop("add GONE --title Gone")
    shop("add T-1 --title Work --lane work --depends-on GONE")
    shop("set-status GONE cancelled")


def children_done(shop, _later):
    shop("add T-1 --title Work --lane work --acceptance Whole")
    shop("add PART --title Part --parent T-1")
    shop("set-status PART done")


def overdue(shop, later):
    shop("add T-1 --title Work --lane work --due 1h")
    later(2)


def failed_delivery(shop, _later):
    review_wait(shop, _later)
    shop("inbox", role="reviewer")
    shop("record notification T-1 --domain reviewer --state failed --reason 'Thread ended'")


@pytest.fixture
def rows(request, shop, clock):
    """Brings about a wait of the test's kind, and returns what lists the plan's rows of it."""
    kind = request.node.callspec.params["kind"]
    shop.fixture = request.getfixturevalue
    globals()[kind](shop, lambda hours: clock.shift(timedelta(hours=hours)))
    return lambda: shop(f"coordinator plan --kind {kind}")["items"]


def test_the_table_has_every_kind_and_so_has_the_manual():
    assert set(WAITS) == set(Kind)
    manual = (ROOT / "docs/reference/waits.md").read_text()
    assert [kind for kind in Kind if f"| `{kind}` |" not in manual] == []


DELIVERIES = {
    *("review_wait", "review_complete", "completion_handback", "handoff", "closeout", "question"),
    *(
        "unmet_gates",
        "conflict",
        "escalated",
        "queue_failed",
        "pull_request_failed",
        "failed_delivery",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", Kind.values)
def test_it_is_seen_everywhere_and_its_command_moves_it(shop, rows, read, kind):
    [row] = rows()
    command = acting(row)[0]
    assert kind in [one["source"] for one in shop("audit notifications --all")["items"]]
    is_audited = kind in [one["source"] for one in shop("audit notifications")["items"]]
    assert is_audited == (kind in DELIVERIES)
    assert command in shop.say("coordinator plan").out
    assert command in read("/")
    assert command in read("/notifications/") or not is_audited
    if row["task_id"]:
        assert row in shop("coordinator plan --task T-1")["items"]
        assert command in read("/tasks/T-1/")
    if row["task_id"] and kind not in (
        "unmerged",
        "reverted",
    ):  # A finished lane has no next steps.
        assert row["text"] in shop("pack show lane work")["text"]
    if row["decision"]:
        settles = next(one for one in acting(row) if "record notification" not in one)
        settles = settles.replace("fairway land T-1", "fairway land")
        assert settles in shop.say("catch-up").out
        assert settles in read("/catch-up/")

    if kind == "conflict":
        assert paste(command) == 1  # It leaves the files for their holder to resolve.
        shop.tree.commit({"src/app.py": "both\n"})
        command = acting(row)[1]
    if kind == "pull_request_failed":
        shop.tree.commit({"src/new.py": "mended\n"})
    if kind == "queue_failed":
        shop.tree.git("mv", "src/new.py", "src/mended.py")
        shop.tree.commit()
    assert paste(command) == 0
    assert standing(row) not in map(standing, rows())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "choice"),
    [
        *(("question", number) for number in (1, 2, 3)),
        *(("escalated", number) for number in (1, 2)),
        *(("landed_open", number) for number in (1, 2)),
        ("children_done", 1),
        *((kind, 1) for kind in ("review_complete", "blocked", "unmerged", "orphaned")),
        *((kind, 1) for kind in ("pull_request_closed", "pull_request_merged", "reverted")),
    ],
)
def test_its_other_commands_move_it_too(rows, kind, choice):
    [row] = rows()
    assert paste(acting(row)[choice]) == 0
    assert standing(row) not in map(standing, rows())
