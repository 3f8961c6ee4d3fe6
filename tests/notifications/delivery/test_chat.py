"""Each chat format against a server that holds it to the shape that its service documents."""

import json
from datetime import timedelta
from email.utils import format_datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from jsonschema import Draft202012Validator

from notifications.delivery.transports.webhook import post_for
from tasks.core import times
from tasks.workspace.config import ChatFormat
from tests.support.receiver import receiving

TICK = ("coordinator", "tick", "--send")


def shape(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def listed(items):
    return {"type": "array", "minItems": 1, "items": items}


TEXT = {"type": "string", "minLength": 1}
TEXT_RUN = shape(type={"const": "TextRun"}, text=TEXT)
CARD = shape(
    **{"$schema": TEXT},
    type={"const": "AdaptiveCard"},
    version={"const": "1.2"},  # the first with rich text
    body=listed(shape(type={"const": "RichTextBlock"}, inlines=listed(TEXT_RUN))),
)
SHAPES = {
    "slack": shape(
        text=TEXT | {"not": {"pattern": "[<>]|&(?!amp;|lt;|gt;)"}}, mrkdwn={"const": False}
    ),
    "discord": shape(content=TEXT | {"maxLength": 2000}, allowed_mentions={"const": {"parse": []}}),
    "teams": shape(
        type={"const": "message"},
        attachments=listed(
            shape(
                contentType={"const": "application/vnd.microsoft.card.adaptive"},
                contentUrl={"type": "null"},
                content=CARD,
            )
        ),
    ),
}


def is_well_formed(service, content_type, body):
    if service == "ntfy":
        return content_type.startswith("text/plain") and 0 < len(body.decode().encode()) < 4096
    return content_type == "application/json" and Draft202012Validator(SHAPES[service]).is_valid(
        json.loads(body)
    )


@pytest.fixture
def chat(team, configure, target, monkeypatch):
    """Starts a service's stand-in, which gets the review request of T-1."""

    def start(service):
        configure(
            '[[external_notifiers]]\nname = "chat"\ntype = "webhook"\nmode = "send"\n'
            f'target_env = "CHAT_URL"\nformat = "{service}"'
        )
        target("reviewer", "webhook", "chat")
        team("route", "review", "T-1")
        return server

    with receiving() as server:
        monkeypatch.setenv("CHAT_URL", f"{server.url}?thread_id=7")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield start


@pytest.mark.parametrize("service", ["slack", "discord", "teams", "ntfy"])
def test_each_service_accepts_its_message(team, chat, service):
    server = chat(service)

    def check():
        headers, body = server.requests[-1]
        server.answer = 200 if is_well_formed(service, headers["Content-Type"], body) else 400

    server.on_request = check
    assert team.columns(TICK, "outcome") == ["notification_delivered"]
    assert b"[shop] Fairway: T-1 waits for a review" in server.requests[0][1]
    confirmed = {"wait": ["true"]} if service == "discord" else {}
    assert parse_qs(urlsplit(server.paths[0]).query) == {"thread_id": ["7"], **confirmed}


@pytest.mark.parametrize("service", ["slack", "discord", "teams", "ntfy"])
def test_a_long_message_and_markup_in_a_name_keep_the_shape(service):
    post = post_for(ChatFormat(service), {"text": "é" * 5000}, "<!channel> & ``` @everyone")
    assert is_well_formed(service, post.content_type, post.body)
    assert service != "discord" or json.loads(post.body)["content"].count("```") == 2


def test_a_format_needs_a_webhook(fairway, configure):
    configure('[[external_notifiers]]\nname = "log"\ntype = "log"\nformat = "slack"')
    assert "needs the `type` webhook" in fairway.text("list").err


def test_ids_differ_between_projects_and_stay_for_a_retry(team, chat, configure, clock):
    server = chat("json")
    server.answer = 500
    for _ in range(2):
        team(*TICK, "--task", "T-1", status=1)
    configure('[fairway]\nproject_name = "another"')
    team(*TICK, "--task", "T-1", status=1)
    first, retry, other = (json.loads(body)["id"] for _headers, body in server.requests)
    assert first == retry != other


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("119.5", 120),
        ("date", 120),
        ("7200", 7200),
        ("9" * 400, 86400),
        ("soon", 900),
    ],
    ids=lambda value: str(value)[:8],
)
def test_retry_after_is_honoured(clock, team, chat, header, seconds):
    server = chat("discord")
    date = format_datetime(times.now() + timedelta(seconds=120), usegmt=True)
    server.answer, server.headers = 429, {"Retry-After": date if header == "date" else header}
    team(*TICK, status=1)
    server.answer = 200
    clock.shift(timedelta(seconds=seconds - 2))
    team.text(*TICK)
    assert len(server.requests) == 1
    clock.shift(timedelta(seconds=2))
    team.text(*TICK)
    assert len(server.requests) == 2


def test_retry_after_holds_for_every_message_to_that_receiver(clock, team, chat):
    server = chat("slack")
    team("add", "--title", "Another")
    team("route", "review", "T-2")
    server.answer, server.headers = 429, {"Retry-After": "30"}
    assert team.columns(TICK, "task_id", "reason", status=1)[:2] == [
        ("T-1", "http_429"),
        ("T-2", "retry_after"),
    ]
    team.text(*TICK, "--task", "T-1")
    team("notify", "send", "--notifier", "chat", "--task", "T-2", "--domain", "reviewer", status=1)
    assert len(server.requests) == 1
