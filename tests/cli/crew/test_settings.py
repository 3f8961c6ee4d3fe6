"""What is refused before a crew starts, who its agents are, and what a dry run shows."""

import shutil
import time
from datetime import UTC, datetime

import pytest

from cli.crew.agents import covered_domains, crew_agents, gaps_in
from recipes.loop.steps import DueStep
from tasks.core.times import parse_upcoming
from tasks.models import Event

AGENT = '[[crew.agents]]\nrole = "builder"\n'


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves git on the PATH, and stand-ins for the clients that are named."""
    (folder := tmp_path / "bin").mkdir()
    for program in ("git", "sh"):
        (folder / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(folder))

    def add(*clients):
        for client in clients:
            (folder / client).write_text("#!/bin/sh\n")
            (folder / client).chmod(0o755)

    return add


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("[crew]\nbudget_usd = 0", "crew.budget_usd"),
        ("[crew]\nbudget_usd = nan", "crew.budget_usd"),
        ('[crew]\ntask_budget_usd = "much"', "crew.task_budget_usd"),
        ("[crew]\nmax_tokens = -1", "crew.max_tokens"),
        ("[crew]\nmax_steps = 0", "crew.max_steps"),
        ('[crew]\nstep_timeout = "soon"', "crew.step_timeout"),
        ('[crew]\nstep_timeout = "0s"', "crew.step_timeout"),
        ('[crew]\nsilence = "0s"', "crew.silence"),
        ("[crew]\nattempts = 0", "crew.attempts"),
        ("[crew]\nbudget = 5", "crew.budget"),
        (f'{AGENT}run = "sh"\n[crew]\ncheck_wrapper = "true"', "crew.check_wrapper"),
        (f'{AGENT}client = "other"', "crew.agents[0].client"),
        (f'{AGENT}client = "codex"', "crew.agents[0].client"),
        (f'{AGENT}run = "no-such-program --quiet"', "crew.agents[0].run"),
        (f'{AGENT}run = "sh"\ncount = 0', "crew.agents[0].count"),
        (f'{AGENT}run = "sh"\nmodel = "m"', "crew.agents[0].model"),
        (f'{AGENT}run = "sh"\nargs = ["-x"]', "crew.agents[0]"),
        (AGENT, "crew.agents[0]"),
        ('[[crew.agents]]\nrole = "Coordinator"\nrun = "sh"', "crew.agents[0].role"),
    ],
)
def test_a_bad_setting_is_refused_by_its_key(shop, workspace, install, toml, named):
    workspace.config_path.write_text(f"{workspace.config_path.read_text()}\n{toml}\n")
    assert named in shop("crew --listen 127.0.0.1:0", status=1)["message"]
    assert not Event.objects.exists()


def test_a_workspace_in_which_nothing_could_pass_is_refused(repo, fairway, configure, install):
    assert fairway.refused("crew", "--dry-run")["code"] == "no_checks"
    configure('[gates]\nchecks = "none"')
    assert fairway.refused("crew", "--dry-run")["code"] == "no_client"
    configure('[github]\nrepo = "a/b"\n[[checks]]\nname = "ci"\ngithub = "build"')
    assert fairway.refused("crew", "--dry-run")["code"] == "check_only_on_github"


def test_a_workspace_with_no_git_is_refused(fairway):
    assert fairway.refused("crew", "--dry-run")["code"] == "no_git"


def test_an_agent_cannot_start_a_crew(crew):
    crew.hire()
    error = crew.shop("crew --listen 127.0.0.1:0", role="builder", status=1)
    assert error["code"] == "not_coordinator"


@pytest.mark.parametrize("option", ["--budget=0", "--budget=nan", "--until=25:00", "--until=13pm"])
def test_a_bad_option_is_named(fairway, option):
    assert option.partition("=")[0] in fairway.refused("crew", option, status=2)["message"]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("07:00", (3, 7, 0)),
        ("9:00", (3, 9, 0)),
        ("9.30", (2, 9, 30)),
        ("7pm", (2, 19, 0)),
        ("12am", (3, 0, 0)),
        ("12:15 PM", (2, 12, 15)),
        ("8h", (2, 17, 0)),
    ],
)
def test_until_is_the_next_such_time(clock, monkeypatch, text, moment):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        found = parse_upcoming(text)
    time.tzset()
    assert found == datetime(2026, 3, *moment, tzinfo=UTC)


def test_until_cannot_be_over(clock):
    with pytest.raises(ValueError, match="not in the future"):
        parse_upcoming("2026-03-01")


@pytest.mark.parametrize(
    ("installed", "builds", "reviews"),
    [(["claude", "codex"], "claude", "codex"), (["codex"], "codex", "codex")],
)
def test_the_default_agents_use_the_installed_clients(shop, install, installed, builds, reviews):
    install(*installed)
    agents = crew_agents()
    assert [agent.client for agent in agents] == [builds, builds, builds, reviews]
    assert covered_domains(agents) is None

    def takers(kind, role):
        return {agent.name[0] for agent in agents if agent.takes(DueStep(kind, "T-1", role))}

    assert takers("start", "backend") == takers("message", "backend") == {"b"}
    assert takers("review", "security") == takers("message", "reviewer") == {"r"}
    assert takers("review", "operator") == takers("message", "coordinator") == set()


def test_a_role_or_a_domain_with_no_agent_is_a_warning(crew, configure):
    configure('[[review_routes]]\nmatch = "db/**"\nreviewer = "security"')
    crew.hire()
    crew.add("", "--role docs", "--role coordinator")
    agents = crew_agents()
    assert [agent.role_for("") for agent in agents] == ["builder", ""]
    assert [*gaps_in(agents)] == [
        "No agent builds the tasks that are for docs.",
        "No agent reviews for security, so the tasks that need it will wait for you.",
    ]


def test_a_dry_run_shows_the_plan_and_starts_nothing(crew):
    crew.hire(builders=3)
    crew.add("--target-paths src/a.py", "--target-paths src/a.py", "--depends-on T-1", "")
    before = Event.objects.count()
    night = crew.shop("crew --dry-run --budget 7.50")
    assert night["agents"][0]["command"] == f"/bin/sh -c 'sh {crew.out}/agent.sh builder'"
    assert (night["limits"]["budget_usd"], night["limits"]["attempts"]) == (7.5, 3)
    firsts = [(step["task_id"], step["agent"]) for step in night["first_steps"]]
    assert (firsts, night["ended"]) == ([("T-1", "builder-1"), ("T-4", "builder-2")], None)
    assert "The run: $25.00, 20,000,000 tokens or 200 steps" in crew.shop.say("crew --dry-run").out
    assert (Event.objects.count(), [*crew.out.glob("prompt*")]) == (before, [])
