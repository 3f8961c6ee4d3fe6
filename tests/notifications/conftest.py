from datetime import timedelta

import pytest

from tests.support.cli import Cli
from tests.support.receiver import receiving


class Team(Cli):
    """The CLI, with short forms for what happens to T-1."""

    def notify(self, state, *more, domain="reviewer"):
        reason = ["--reason", "It broke"] if "failed" in state and "--reason" not in more else []
        return self(
            "record", "notification", "T-1", "--domain", domain, "--state", state, *reason, *more
        )

    def review(self, verdict, *more, by="reviewer"):
        return self("record", "review", "T-1", "--reviewer", by, "--verdict", verdict, *more)

    def handback(self, *more, to="coordinator"):
        return self(
            "record", "completion-handback", "T-1", "--to", to, "--next-action", "Merge it", *more
        )

    def wait(self, domain="reviewer"):
        [row] = [
            w for w in self.items("review-waits", "list", "--task", "T-1") if w["domain"] == domain
        ]
        return row

    def verdict(self, domain="reviewer"):
        return (wait := self.wait(domain))["state"], wait["action"]

    def plan(self, *fields):
        return self.columns(["coordinator", "plan"], *fields)

    def audit(self, *fields, everything=False):
        return self.columns(["audit", "notifications", *["--all"] * everything], *fields)

    def columns(self, command, *fields, status=0):
        items = self.items(*command, status=status)
        return [tuple(i[f] for f in fields) if len(fields) > 1 else i[fields[0]] for i in items]

    def notifications(self, *fields):
        rows = self("task-detail", "T-1")["notifications"]
        return [tuple(row[field] for field in fields) for row in rows]


@pytest.fixture
def team(configure):
    """T-1 is held by a builder, in a project with no repository and no checks."""
    configure('[gates]\nchecks = "none"')
    team = Team()
    team("add", "--title", "Free text in a title", "--commit", "aaaa111")
    team("claim", "T-1", "--as", "builder")
    return team


@pytest.fixture
def hours(clock):
    return lambda count: clock.shift(timedelta(hours=count))


@pytest.fixture
def target(configure):
    def add(domain, kind="thread", where="thread-1"):
        configure(
            f'[[provider_targets]]\ndomain = "{domain}"\nprovider = "codex"\n'
            f'type = "{kind}"\ntarget = "{where}"'
        )

    return add


@pytest.fixture
def receiver(configure, monkeypatch):
    """A local server behind the notifier `chat`."""
    configure(
        '[[external_notifiers]]\nname = "chat"\ntype = "webhook"\nmode = "send"\n'
        'target_env = "CHAT_URL"\ntoken_env = "CHAT_TOKEN"\nsecret_env = "CHAT_SECRET"'
    )
    with receiving() as server:
        monkeypatch.setenv("CHAT_URL", server.url)
        monkeypatch.setenv("CHAT_TOKEN", "private-token")
        monkeypatch.setenv("CHAT_SECRET", "whsec_cHJpdmF0ZS1zZWNyZXQ=")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
