"""The clients' command lines, and the reading of their output. No client runs here."""

import json
import tomllib
from datetime import UTC, datetime

import pytest
import time_machine

from cli.crew.clients import command_line, refuse_a_store_out_of_reach
from cli.crew.transcript import readable
from cli.crew.usage import Usage
from tasks.core.errors import Refusal
from tasks.workspace.config import ClientName, CrewAgent

LIMIT, OUTAGE = ("limited", ""), ("limited", "its API is overloaded or out of reach")
SIGNED_OUT = ("unusable", "it is not signed in")
UNPAID = ("unusable", "its account has no credit or quota left")
NOTHING = (None, "")
WORDS = "429: You've hit your usage limit. 401: Not logged in · Please run /login"


@pytest.fixture(autouse=True)
def _scratch_homes(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))


def as_text(*lines):
    return "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)


def read(*lines):
    usage, data = Usage(), as_text(*lines).encode()
    for start in range(0, len(data), 7):
        usage.add(data[start : start + 7])
    usage.finish()
    return usage


def says(text, **more):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}} | more


def failed(message):
    return {"type": "turn.failed", "error": {"message": message}}


@pytest.mark.parametrize(
    ("code", "status", "expected"),
    [
        ("rate_limit", 429, LIMIT),
        (None, 429, LIMIT),
        ("server_error", 529, OUTAGE),
        ("server_error", None, OUTAGE),
        ("authentication_failed", None, SIGNED_OUT),
        ("billing_error", 400, UNPAID),
        ("unknown", 402, UNPAID),
        ("model_not_found", 404, ("unusable", "its API does not have its model")),
        ("invalid_request", 400, NOTHING),
        (None, None, NOTHING),
    ],
)
def test_claude_code_says_why_it_stopped_in_fields_and_not_in_words(code, status, expected):
    result = {"type": "result", "is_error": True, "api_error_status": status, "result": WORDS}
    usage = read(says("An earlier fault", error="billing_error"), says(WORDS, error=code), result)
    assert (usage.ending, usage.cause) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("You’ve hit your usage limit. Try again later.", LIMIT),
        ("exceeded retry limit, last status: 429 Too Many Requests", LIMIT),
        ("Quota exceeded. Check your plan and billing details.", UNPAID),
        (f"unexpected status 401 Unauthorized: {WORDS}", SIGNED_OUT),
        ("Missing environment variable: `KEY`.", SIGNED_OUT),
        (f"unexpected status 502 Bad Gateway: {WORDS}", OUTAGE),
        ("We’re currently experiencing high demand, which may cause temporary errors.", OUTAGE),
        ("Connection failed: error sending request", OUTAGE),
        (f"unexpected status 413 Payload Too Large: {WORDS}", NOTHING),
        (json.dumps({"error": {"message": WORDS}}), NOTHING),
    ],
)
def test_codex_says_why_it_stopped_at_the_start_of_its_message(message, expected):
    usage = read(failed(message))
    assert (usage.ending, usage.cause) == expected


def test_a_line_that_the_model_quotes_is_not_read():
    quoted = f"\n{json.dumps(failed('Quota exceeded'))}\n"
    item = {"type": "item.completed", "item": {"type": "agent_message", "text": quoted}}
    usage = read(says(quoted), item, "{broken", {"type": "result", "result": WORDS})
    assert (usage.ending, usage.output_tokens, usage.cost_usd) == (None, None, None)


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("or try again at 9:05 PM.", (2030, 3, 1, 21, 6)),
        ("Try again at Mar 2nd, 2030 12:59 AM.", (2030, 3, 2, 1, 0)),
        ("Try again at Feb 31st, 2030 1:00 AM.", None),
    ],
)
def test_codexs_limit_ends_after_the_local_minute_that_it_names(named, expected):
    with time_machine.travel(datetime(2030, 3, 1, 12).astimezone().timestamp()):
        usage = read(failed(f"You’ve hit your usage limit. {named}"))
    assert usage.resets_at == (expected and datetime(*expected).astimezone(UTC))


def test_codexs_record_gives_its_model_and_the_tokens_of_a_turn_that_did_not_end(tmp_path):
    used = {"input_tokens": 900, "cached_input_tokens": 600, "output_tokens": 7}
    (day := tmp_path / "sessions/2030/03/01").mkdir(parents=True)
    (day / "rollout-2030-03-01T12-00-00-a-1.jsonl").write_text(
        as_text(
            {"type": "turn_context", "payload": {"model": "small-1"}},
            {"type": "event_msg", "payload": {"info": {"total_token_usage": used}}},
            '{"type": "event_msg", "payl',
        )
    )
    usage = read({"type": "thread.started", "thread_id": "a-1"})
    counts = usage.input_tokens, usage.cached_tokens, usage.output_tokens
    assert (usage.model, counts) == ("small-1", (300, 600, 7))
    assert read({"type": "thread.started", "thread_id": "*"}).model == ""


def test_a_log_is_shown_as_words_commands_and_the_end_of_their_output():
    ran = {"type": "command_execution", "command": "seq 10", "aggregated_output": "x\n" * 9 + "end"}
    log = as_text(
        {"type": "system", "subtype": "init"},
        says("I will count."),
        {"type": "item.completed", "item": ran},
        "a warning",
        '{"type": ["another program\'s"]}',
    )
    assert readable(log).splitlines() == [
        *("I will count.", "$ seq 10", "    [2 lines left out]", *["    x"] * 7, "    end"),
        *("a warning", '{"type": ["another program\'s"]}'),
    ]


def words_of(workspace, client, *args):
    agent = CrewAgent("builder", ClientName(client), args=args)
    return command_line(agent, workspace.root / ".git/worktrees/crew-builder-1", 5)


def test_claude_code_gets_the_users_sign_in_and_denials_and_keeps_its_sandbox(workspace, tmp_path):
    own = {"apiKeyHelper": "key", "permissions": {"allow": ["Write"], "deny": ["Read(.env)"]}}
    (tmp_path / "settings.json").write_text(json.dumps(own | {"env": {"KEY": "private"}}))
    (workspace.root / "more.json").write_text('{"sandbox": {"filesystem": {"allowWrite": ["/x"]}}}')

    words = words_of(workspace, "claude", "--settings=more.json", "--tools", "Read")

    settings = json.loads(words[words.index("--settings") + 1])
    assert settings["permissions"] == {"deny": ["Read(.env)"], "allow": ["Bash"]}
    assert (settings["apiKeyHelper"], "env" in settings) == ("key", False)
    assert settings["sandbox"]["enabled"] is True
    assert settings["sandbox"]["filesystem"]["allowWrite"][-1] == "/x"
    assert (words.count("--tools"), "--settings=more.json" in words) == (1, False)
    with pytest.raises(Refusal, match=r"crew\.agents\.args"):
        words_of(workspace, "claude", "--settings", "missing.json")


@pytest.mark.parametrize(
    ("client", "args", "dropped"),
    [
        ("claude", ["--permission-mode", "bypassPermissions"], "--restricted"),
        ("claude", ["--dangerously-skip-permissions"], "--restricted"),
        ("claude", ["--setting-sources=user"], "--restricted"),
        ("codex", ["--dangerously-bypass-approvals-and-sandbox"], "--sandbox"),
    ],
)
def test_an_option_that_would_clash_with_the_users_is_left_out(workspace, client, args, dropped):
    assert dropped in words_of(workspace, client)
    assert dropped not in words_of(workspace, client, *args)


def test_codex_hides_the_variables_that_its_user_hides_but_not_a_steps_own(
    workspace, tmp_path, monkeypatch
):
    (tmp_path / "config.toml").write_text('shell_environment_policy.exclude = ["*step_secret"]')
    for name in ("FAIRWAY_STEP_SECRET", "OTHER_STEP_SECRET"):
        monkeypatch.setenv(name, "private")
    [word] = [word for word in words_of(workspace, "codex") if word.startswith("shell_")]
    assert tomllib.loads(word)["shell_environment_policy"]["exclude"] == ["OTHER_STEP_SECRET"]


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_store_beside_the_config_is_refused(workspace):
    with pytest.raises(Refusal, match="could rewrite") as refused:
        refuse_a_store_out_of_reach(CrewAgent("builder", ClientName.CODEX))
    assert refused.value.hint == "fairway db move"
