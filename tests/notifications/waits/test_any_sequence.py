"""Whatever is done, in whatever order and at whatever times, every view of the waits agrees."""

import itertools
import os
import re
from datetime import timedelta
from html import unescape

import pytest
from django.test import Client
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from notifications.delivery.inbox import open_inbox
from notifications.waits.audit import audit_notifications
from notifications.waits.detail import task_detail
from notifications.waits.plan import coordinator_plan
from tasks.models.deliveries import State
from tasks.workspace.actors import Actor
from tests.support.attention import unaccounted_for
from tests.support.cli import Cli, checked

ROLES = ["coordinator", "builder", "reviewer", "security", "legal"]  # The config lacks `legal`.
PROOFS = ("notification_delivered", "thread_steered")

roles = st.sampled_from(ROLES)
states = st.sampled_from(State.values)
picks = st.integers(0, 9)


class Team(RuleBasedStateMachine):
    numbers = itertools.count()

    def __init__(self, clock):
        super().__init__()
        self.clock, self.task = clock, f"S-{next(self.numbers)}"
        self.do("add", self.task, "--title", "Work", "--review-domains", "reviewer")

    def do(self, *args):
        """Any command may be refused, but none may crash or misreport."""
        outcome = Cli().text("--json", *args)
        assert outcome.status in (0, 1), outcome
        return checked(outcome.out)

    def handoff(self, pick):
        handoffs = task_detail(self.task).handoffs
        return handoffs[pick % len(handoffs)] if handoffs else None

    @rule(hours=st.sampled_from([0.1, 13, 25]))
    def time_passes(self, hours):
        self.clock.shift(timedelta(hours=hours))

    @rule(role=roles)
    def claim(self, role):
        self.do("claim", self.task, "--as", role, "--take-over", "--reason", "x")

    @rule(status=st.sampled_from(["todo", "in_progress", "review", "blocked", "done", "cancelled"]))
    def move(self, status):
        before = task_detail(self.task)
        result = self.do("set-status", self.task, status, "--reason", "x", "--reopen")
        if status in ("done", "cancelled") and result.get("status") == status != before.task.status:
            assert not [
                row
                for row in before.completion_handbacks
                if row.cross_role and row.delivery == "pending" and not row.superseded
            ]

    @rule(domains=st.sets(roles, max_size=2), commit=st.sampled_from(["aaaa", "bbbb"]))
    def redefine(self, domains, commit):
        names = ",".join(sorted(domains))
        self.do("update", self.task, "--review-domains", names, "--commit", commit, "--reason", "x")

    @rule()
    def route(self):
        self.do("route", "review", self.task)

    @rule(role=roles, verdict=st.sampled_from(["approve", "changes", "reject"]))
    def review(self, role, verdict):
        self.do("record", "review", self.task, "--reviewer", role, "--verdict", verdict)

    @rule(role=roles)
    def hand_off(self, role):
        self.do("record", "handoff", self.task, "--to", role, "--payload", "x")

    @rule(role=roles, state=states)
    def hand_back(self, role, state):
        details = ["--next-action", "x", "--state", state, "--reason", "x"]
        self.do("record", "completion-handback", self.task, "--to", role, *details)

    @rule(old=picks, new=picks)
    def supersede(self, old, new):
        if self.handoff(old):
            ids = [
                "--handoff-id",
                self.handoff(old).id,
                "--replacement-handoff-id",
                self.handoff(new).id,
            ]
            self.do("record", "completion-handback-supersede", self.task, "--reason", "x", *ids)

    @rule(role=roles, state=states, pick=st.none() | picks)
    def notify(self, role, state, pick):
        linked = pick is not None and self.handoff(pick)
        about = ["--domain", linked.to, "--handoff-id", linked.id] if linked else ["--domain", role]
        self.do("record", "notification", self.task, "--state", state, "--reason", "x", *about)

    @rule(phase=st.sampled_from(["gate-running", "closeout"]))
    def live_window(self, phase):
        self.do("live-window", "record", self.task, "--phase", phase)

    @rule()
    def wait(self):
        self.do("wait", "add", "--task", self.task, "--on", "CI")

    @rule(role=roles)
    def ask(self, role):
        self.do("ask", self.task, "Which?", "--to", role)

    @rule(pick=picks, withdraw=st.booleans())
    def answer(self, pick, withdraw):
        if questions := task_detail(self.task).questions:
            question = questions[pick % len(questions)]
            self.do("answer", question.id, "--withdraw" if withdraw else "This")

    @rule()
    def tick(self):
        self.do("coordinator", "tick", "--send", "--task", self.task)

    @rule(role=roles)
    def read_inbox(self, role):
        self.do("inbox", "--as", role, "--limit", 0)
        assert self.do("inbox", "--as", role)["items"] == []

    @invariant()
    def no_unresolved_wait_is_invisible(self):
        """What must be in the plan is worked out here from the bare facts."""
        detail = task_detail(self.task)
        plan = [item for item in coordinator_plan(limit=0).items if item.task_id == self.task]
        assert plan == coordinator_plan(self.task, limit=0).items

        latest = {review.domain: review.verdict for review in detail.reviews}
        unapproved = {d for d in detail.task.review_domains if latest.get(d) != "approve"}
        shown = {item.domain for item in plan if item.kind == "review_wait"}
        if any(item.kind == "escalated" for item in plan):
            unapproved = set()  # That row stands for them.
        assert shown == unapproved if detail.task.status == "review" else shown <= unapproved

        delivered = {row.handoff_id for row in detail.notifications if row.state in PROOFS}
        for row in detail.completion_handbacks:
            if row.cross_role:
                expected = row.id not in delivered and not row.superseded
                assert any(item.handoff_id == row.id for item in plan) == expected
        assert all(item.command.startswith("fairway ") for item in plan)
        self.the_other_views_agree(plan)
        assert unaccounted_for([self.task]) == []

    def the_other_views_agree(self, plan):
        rows = audit_notifications(self.task, everything=True, limit=0).items
        audit = [row for row in rows if row.actionable]
        actionable = [item for item in plan if item.action != "await_review"]
        assert [(r.source, r.next_action, r.stale, r.command) for r in audit] == [
            (item.kind, item.action, item.stale, item.command) for item in actionable
        ]
        for role in {item.owner for item in plan}:
            untold = {
                item.handoff_id
                for item in plan
                if item.owner == role and item.handoff_id and item.action == "deliver_notification"
            }
            if untold:
                with open_inbox(Actor(role), peek=True, limit=0) as inbox:
                    assert untold <= {item.handoff_id for item in inbox.items}

    def teardown(self):
        page = Client(headers={"host": "localhost"}).get("/").content.decode()
        plan = [item for item in coordinator_plan(limit=0).items if not item.folded]
        for item in [one for one in plan if one.decision or one.failed][:20]:
            assert item.command in unescape(re.sub("<[^>]*>", "", page))


@pytest.mark.slow
@pytest.mark.trial
def test_plan_audit_inbox_and_pages_agree(workspace, clock, configure, target):
    configure("[[roles]]\nname = 'builder'\n[[roles]]\nname = 'reviewer'")
    target("security")
    examples = 60 if os.environ.get("STRESS") else 8
    # No shrinking: it would replay the steps for minutes.
    run_state_machine_as_test(
        lambda: Team(clock),
        settings=settings(max_examples=examples, stateful_step_count=25, phases=[Phase.generate]),
    )
