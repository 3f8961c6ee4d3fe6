import json
import os

import pytest
from django.db import connections
from standardwebhooks import Webhook

from notifications.delivery.transports import webhook
from tasks.models.deliveries import Notification
from tests.support.cli import at_once
from tests.support.receiver import RESPONSE_BODY

ABOUT = ["--task", "T-1", "--domain", "reviewer", "--notifier"]
SEND = ["notify", "send", *ABOUT]
DRY_RUN = ["notify", "dry-run", *ABOUT]


@pytest.fixture
def notifier(configure):
    def add(name, **settings):
        lines = [
            f"{key} = {json.dumps(value)}" for key, value in {"name": name, **settings}.items()
        ]
        configure("\n".join(["[[external_notifiers]]", *lines]))

    return add


@pytest.fixture
def log(notifier, tmp_path, monkeypatch):
    notifier("log", type="log", mode="send", target_env="LOG_FILE", rate_limit_per_minute=3)
    monkeypatch.setenv("LOG_FILE", str(tmp_path / "sent.jsonl"))
    return tmp_path / "sent.jsonl"


def test_disabled_notifiers_are_listed_only_on_request(team, notifier):
    notifier("quiet")
    notifier("off", mode="disabled")
    assert team.columns(["notify", "notifiers"], "name", "mode") == [("quiet", "dry_run")]
    assert team.columns(["notify", "notifiers", "--include-disabled"], "name") == ["quiet", "off"]


@pytest.mark.parametrize(
    "template", ["review_request", "review_wait", "completion_handback", "control_room_handoff"]
)
def test_a_dry_run_renders_a_fixed_template_and_sends_nothing(team, receiver, template):
    text = team(*DRY_RUN, "chat", "--template", template)["text"]
    assert ("T-1" in text, "Free text" in text) == (True, False)
    assert (receiver.requests, team.notifications("state")) == ([], [])


def test_record_intent_stores_the_templates_name_and_no_prompt(team, notifier):
    notifier("quiet", template_name="review_wait")
    team(*DRY_RUN, "quiet", "--record-intent")
    assert team.notifications("state", "provider", "reason") == [
        ("intent", "quiet", "template=review_wait")
    ]


def test_send_needs_send_mode_and_a_covered_domain(team, notifier):
    notifier("quiet", type="log", target_env="X")
    notifier("off", mode="disabled")
    notifier("narrow", type="log", mode="send", target_env="X", domains=["builder"])
    codes = [team.refused(*SEND, name)["code"] for name in ("quiet", "off", "narrow", "nope")]
    assert codes == [
        "notifier_dry_run",
        "notifier_disabled",
        "domain_not_allowed",
        "notifier_not_found",
    ]
    assert team.refused(*DRY_RUN, "off")["code"] == "notifier_disabled"


def test_the_target_option_is_only_a_label(team, receiver):
    assert team.refused(*SEND, "chat", "--target", receiver.url)["code"] == "invalid_target"
    team(*SEND, "chat", "--target", "room-1.a_b")
    assert team.notifications("target") == [("room-1.a_b",)] * 2
    assert len(receiver.requests) == 1


def test_sent_is_recorded_before_the_call_and_delivery_after_it(team, receiver):
    during = []

    def look():
        during.extend(Notification.objects.values_list("state", flat=True))
        connections.close_all()

    receiver.on_request = look
    team("route", "review", "T-1")
    assert team(*SEND, "chat")["state"] == "notification_delivered"
    assert during == ["sent"]
    assert team.notifications("state", "target") == [
        ("sent", "CHAT_URL"),
        ("notification_delivered", "CHAT_URL"),
    ]
    assert team.verdict() == ("pending", "await_review")


def test_a_webhook_has_a_bearer_token_and_a_standard_signature(team, receiver):
    team(*SEND, "chat")
    [(headers, body)] = receiver.requests
    payload = Webhook(os.environ["CHAT_SECRET"]).verify(body, headers)
    assert headers["Authorization"] == "Bearer private-token"
    assert (payload["type"], payload["task_id"], payload["domain"]) == (
        "review_request",
        "T-1",
        "reviewer",
    )
    assert payload["text"].startswith("Fairway: T-1 waits for a review by reviewer.")


def test_a_send_can_settle_a_handback(team, receiver):
    first, _second = (team.handback(to="reviewer")["handoff_id"] for _ in "12")
    team(*SEND, "chat", "--template", "completion_handback")
    assert team.plan("handoff_id") == [first]
    team(*SEND, "chat", "--handoff-id", first)
    assert team("set-status", "T-1", "done")["status"] == "done"


@pytest.mark.trial
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (500, "http_500"),
        (429, "http_429"),
        (307, "http_307"),
        ("reset", "connection_failed"),
        ("hang", "timeout"),
        ("drip", "timeout"),
    ],
)
def test_a_bad_receiver_is_a_recorded_failure_and_a_visible_wait(
    team, receiver, monkeypatch, answer, reason
):
    if reason == "timeout" and not os.environ.get("STRESS"):
        monkeypatch.setattr(webhook, "DEADLINE_SECONDS", 0.7)
    receiver.answer = answer
    team("route", "review", "T-1")
    assert team(*SEND, "chat", status=1)["reason"] == reason
    assert len(receiver.requests) <= 1
    assert team.plan("state", "text") == [("notification_failed", reason)]


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("CHAT_URL", "", "target_env_unset"),
        ("CHAT_URL", "not a url", "target_invalid"),
        ("CHAT_URL", "file:///etc/hostname", "target_invalid"),
        ("CHAT_TOKEN", "", "token_env_unset"),
        ("CHAT_TOKEN", "two\nlines", "token_invalid"),
        ("CHAT_SECRET", "", "secret_env_unset"),
        ("CHAT_SECRET", "not base64!", "secret_invalid"),
    ],
)
def test_variables_are_read_at_send_time(team, receiver, monkeypatch, variable, value, reason):
    monkeypatch.setenv(variable, value)
    assert team(*SEND, "chat", status=1)["reason"] == reason
    assert (receiver.requests, team.audit("state")) == ([], ["notification_failed"])


def test_no_url_token_or_response_reaches_the_store_or_any_output(team, receiver, target, tmp_path):
    target("reviewer", "webhook", "chat")
    seen = []
    for receiver.answer in (200, 500, "reset"):
        team("route", "review", "T-1")
        for command in ([*SEND, "chat"], ["coordinator", "tick", "--send", "--task", "T-1"]):
            seen += [*team.text(*command), *team.text(*command, "--json")]
    for command in (["doctor"], ["notify", "notifiers"], ["db", "export", tmp_path / "all.jsonl"]):
        seen += team.text(*command, "--json")
    everything = repr(seen) + (tmp_path / "all.jsonl").read_text()
    assert "http_500" in everything
    for private in ("private-path", "private-token", "cHJpdmF0ZS1zZWNyZXQ", RESPONSE_BODY):
        assert private not in everything


def test_the_log_type_appends_one_json_line_each_time(team, log, monkeypatch):
    team(*SEND, "log")
    team(*SEND, "log", "--template", "review_wait")
    assert [json.loads(line)["type"] for line in log.read_text().splitlines()] == [
        "review_request",
        "review_wait",
    ]
    monkeypatch.setenv("LOG_FILE", str(log.parent))
    assert team(*SEND, "log", status=1)["reason"] == "log_unwritable"


def test_the_rate_limit_counts_attempts_and_degrades_to_a_visible_failure(clock, team, log, hours):
    assert [team.text(*SEND, "log").status for _ in range(4)] == [0, 0, 0, 1]
    assert team.plan("state", "text") == [("notification_failed", "rate_limited")]
    hours(1 / 60)
    assert team(*SEND, "log")["state"] == "notification_delivered"


@pytest.mark.slow
def test_the_rate_limit_holds_across_processes(team, log):
    outcomes = at_once([[*SEND, "log"]] * 5)
    assert sorted(outcome.status for outcome in outcomes) == [0, 0, 0, 1, 1]
    assert len(log.read_text().splitlines()) == 3
