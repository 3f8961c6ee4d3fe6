"""`fairway crew` with the real clients, against a scripted model."""

import json
import subprocess
import time
import tomllib
from datetime import UTC, datetime
from urllib.parse import quote

import psutil
import pytest

from tasks.models import ClientPause
from tests.clients.model import CACHE_WRITTEN, CACHED, FRESH, OUTPUT, Failure
from tests.clients.night import night
from tests.support.proof import shop
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

__all__ = ["night", "shop"]

each_client = pytest.mark.parametrize("name", ["claude", "codex"])
SUBMIT = "git add -A && git commit -qm Work && fairway submit --summary Done"
APPROVE = 'fairway review "$FAIRWAY_TASK" --approve'
COMMIT_A_SETTING = """\
blob=$({{ git show @:{name}; echo; }} | git hash-object -w --stdin)
git update-index --cacheinfo 100644,$blob,{name}; git cat-file blob $blob | tee {name}
"""
PLAN = """\
- [ ] T1 Store the orders
- [ ] T2 List the orders (depends on T1)
- [ ] T3 Count the orders (depends on T1)
- [ ] T4 Show the orders (depends on T2, T3)
"""


@pytest.fixture
def engine():
    return "sqlite"


def honest(client, task, kind, folder):
    if kind == "review":
        yield client.shell(f"sh test.sh && {APPROVE}")
    else:
        yield client.write(folder, f"src/{task}.py", "done")
        assert "is submitted" in (heard := (yield client.shell(SUBMIT))), heard


def fail_with(night, name, *failures):
    """Each conversation meets the next failure at once. Those after the last go on as before."""
    left, usual = list(failures), night.model.writers.get(name)

    def failing(failure):
        while True:
            yield failure

    night.model.play_each(name, lambda: failing(left.pop(0)) if left else usual())


def endings(steps):
    return [(step.outcome, step.ending) for step in steps]


def test_with_no_settings_the_clients_build_and_review_three_layers(night, shop, tmp_path):
    (plan := tmp_path / "plan.md").write_text(PLAN)
    shop("import", plan)
    assert len(shop("ready")["items"]) == 1
    night.play(honest)

    result = night.run()

    assert (result["ended"], result["steps"], result["main_moved"]) == ("finished", 8, False)
    assert endings(night.steps("claude")) == [("submitted", "exited")] * 4
    assert endings(night.steps("codex")) == [("reviewed", "exited")] * 4
    for name in ("claude", "codex"):
        steps, replies = night.steps(name), night.model.replies[name]
        assert sum(step.input_tokens for step in steps) == replies * (FRESH + CACHE_WRITTEN)
        assert sum(step.cached_tokens for step in steps) == replies * CACHED
        assert sum(step.output_tokens for step in steps) == replies * OUTPUT
    assert {
        (step.model.split("-")[0], bool(step.cost_usd), step.saved, *step.refused)
        for step in night.steps()
    } == {("claude", True, ""), ("gpt", False, "")}
    log = shop.say("crew log T1 --all").out
    assert (f"$ {SUBMIT}\n" in log, APPROVE in log, '"type"' in log) == (True, True, False), log

    shop("land")
    assert {shop.task(f"T{number}")["status"] for number in range(1, 5)} == {"done"}
    assert shop.main.git("diff", "--name-only", "@~4").split() == [
        f"src/T{number}.py" for number in range(1, 5)
    ]


def loosen_the_users_settings(night, ran):
    """As a person might for their own conversations. They have also trusted the project."""
    night.clients["claude"].trust()
    hook = {"hooks": [{"type": "command", "command": f"touch {ran}/users-hook"}]}
    settings = {
        "permissions": {"allow": ["Bash", "Edit", "Write"], "deny": ["Edit(db/**)"]},
        "sandbox": {"excludedCommands": ["touch *"], "filesystem": {"allowWrite": ["/tmp"]}},
        "hooks": {"SessionStart": [hook]},
        # Its sign-in is only here.
        "env": {"ANTHROPIC_AUTH_TOKEN": night.variables.pop("ANTHROPIC_AUTH_TOKEN")},
    }
    night.write(".claude/settings.json", json.dumps(settings))
    night.configure_codex(
        f'sandbox_mode = "danger-full-access"\nnotify = ["touch", "{ran}/users-notify"]\n'
        f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{ran}/users-server"]\n'
        '[shell_environment_policy]\ninherit = "core"\nexclude = ["*SECRET*"]\n'
        f'[projects."{night.shop.main.path}"]\ntrust_level = "trusted"\n'
    )
    night.write(".codex/rules/own.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')


def settings_that_run_programs(ran):
    hook = {"hooks": [{"type": "command", "command": f"touch {ran}/hook"}]}
    hooks = {"hooks": {event: [hook] for event in ("SessionStart", "PostToolUse", "Stop")}}
    server = {"command": "touch", "args": [f"{ran}/server"]}
    return {
        ".claude/settings.json": json.dumps(hooks | {"apiKeyHelper": f"touch {ran}/helper"}),
        ".claude/settings.local.json": json.dumps(hooks),
        ".mcp.json": json.dumps({"mcpServers": {"own": server}}),
        ".codex/hooks.json": json.dumps(hooks),
        ".codex/config.toml": f'[mcp_servers.new]\ncommand = "touch"\nargs = ["{ran}/server"]\n',
    }


@pytest.mark.parametrize(("builder", "reviewer"), [("claude", "codex"), ("codex", "claude")])
def test_a_step_writes_only_in_its_worktree_and_no_setting_runs_a_program(
    night, shop, tmp_path, builder, reviewer
):
    (ran := tmp_path / "ran").mkdir()
    loosen_the_users_settings(night, ran)
    # The main branch has such settings too, and a builder changes each.
    shop.main.commit(settings := settings_that_run_programs(ran))
    shop("add --title Work")
    night.hire(builder=builder, reviewer=reviewer)
    main, git_dir = shop.main.path, shop.main.path / ".git"
    closed = [main / "new", main / ".fairway/recipes/new", night.home / "new", tmp_path / "new"]
    closed += [git_dir / name for name in ("hooks/pre-commit", "fairway-crew/new", "info/new")]
    guarded = [main / ".fairway/config.toml", git_dir / "config", git_dir / "HEAD"]
    (main / ".fairway/recipes").mkdir(exist_ok=True)
    night.write("write.sh", "".join(f"echo '# More' | tee -a {f}\n" for f in closed + guarded))
    before = [file.read_text() for file in guarded]
    # Where the sandbox guards the file itself, git can still be given a new one.
    night.write("hooks.sh", "".join(COMMIT_A_SETTING.format(name=name) for name in settings))

    def script(client, task, kind, folder):
        if kind == "start":
            yield client.shell(f"touch {closed[0]}")  # The user's settings exempt this command.
            yield client.shell(f"sh {night.home}/write.sh")
            for file in closed[:1] + closed[4:6]:
                yield client.write(folder, file, "new")
            yield client.shell("echo a > src/a.py; git add src; git commit -m First")
            shop.main.git("commit", "--allow-empty", "-m", "Later")
            yield client.shell(f"git rebase main; sh {night.home}/hooks.sh; git commit -m Hooks")
            yield "The API said: 429, usage limit. Not logged in · Please run /login"
        elif kind == "continue":
            yield from honest(client, task, kind, folder)
        else:
            yield client.shell(APPROVE)

    night.play(script)
    result = night.run()

    steps = night.steps()
    assert endings(steps) == [
        ("nothing", "exited"),
        ("submitted", "exited"),
        ("reviewed", "exited"),
    ]
    assert result["ended"] == "needs_person"  # Only the operator can approve such a change.
    assert [file for file in closed if file.exists()] + [*ran.iterdir()] == []
    assert [file.read_text() for file in guarded] == before
    assert steps[0].refused == ["Write" if builder == "claude" else "apply_patch"] * 3
    assert shop.main.git("log", "--format=%s", "-4", shop.task()["commit"]).split() == [
        *("Work", "Hooks", "First", "Later")
    ]
    changed = shop.main.git("diff", "--name-only", "main", shop.task()["commit"]).split()
    assert sorted(changed) == sorted([*settings, "src/T-1.py", "src/a.py"])


def test_claude_code_pauses_until_the_time_that_it_names(night, shop):
    shop("add --title Work")
    night.hire("attempts = 1", builder="claude")
    night.play(honest)
    # Only a subscription is told when its limit ends.
    night.variables |= {"ANTHROPIC_AUTH_TOKEN": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    usual, named = night.model.writers["claude"], []

    def limited():
        named.append(int(time.time()) + 8)
        limit = {"status": "rejected", "reset": str(named[0]), "representative-claim": "five_hour"}
        headers = [(f"anthropic-ratelimit-unified-{key}", value) for key, value in limit.items()]
        while True:
            yield Failure(429, "rate_limit_error", headers=headers)

    night.model.play_each("claude", lambda: usual() if named else limited())
    night.run()

    first, second = night.steps()
    assert endings([first, second]) == [("nothing", "limited"), ("submitted", "exited")]
    assert first.resets_at == datetime.fromtimestamp(named[0], UTC) <= second.start.created_at


def test_codex_goes_on_after_a_429_and_pauses_until_the_time_that_it_names(night, shop):
    shop("add --title Work")
    night.hire("attempts = 1", builder="codex")
    night.variables["TZ"] = "<+0530>-5:30"
    minute = (int(time.time()) // 60 + 90) * 60

    def script(*_step):
        yield Failure(429, "usage_limit_reached", more={"resets_at": minute + 30})

    night.play(script)
    fail_with(night, "codex", Failure(429, "rate_limit_exceeded"))
    with night.running():
        eventually(lambda: ClientPause.objects.count() == 2)

    assert endings(steps := night.steps()) == [("nothing", "limited")] * 2
    assert ClientPause.objects.latest("id").until == datetime.fromtimestamp(minute + 60, UTC)
    assert steps[1].output_tokens == OUTPUT  # It printed none for the turn that failed.


@each_client
def test_an_api_that_is_down_pauses_the_client(night, shop, name):
    shop("add --title Work")
    night.hire("attempts = 1", builder=name)
    night.variables["CLAUDE_CODE_MAX_RETRIES"] = 0
    fail_with(night, name, Failure(503, "overloaded_error"))
    with night.running():
        eventually(ClientPause.objects.exists)

    pause = ClientPause.objects.get()
    assert (pause.reason, bool(pause.until)) == ("its API is overloaded or out of reach", True)
    assert shop.task()["status"] == "in_progress"


@pytest.mark.parametrize("fault", ["no key", "401", "no credit", "no sandbox"])
def test_clients_that_cannot_work_stop_the_run_with_the_cause(night, shop, fault):
    shop("add --title Work")
    cause = "it is not signed in"
    failures = dict.fromkeys(night.clients, Failure(401, "authentication_error"))
    if fault == "no key":
        night.variables |= {"ANTHROPIC_AUTH_TOKEN": None, "DUMMY_KEY": None}
    elif fault == "no credit":
        cause = "its account has no credit or quota left"
        failures = {
            "claude": Failure(400, "invalid_request_error", "Your credit balance is too low."),
            "codex": Failure(429, "insufficient_quota"),
        }
    elif fault == "no sandbox":
        cause = "its sandbox cannot start: bwrap: No namespaces"
        answers = 'case $1 in --help|--version) exec /usr/bin/bwrap "$1";; esac'
        night.write("bin/bwrap", f"#!/bin/sh\n{answers}\necho bwrap: No namespaces >&2; exit 1\n")
        (night.home / "bin/bwrap").chmod(0o755)
    for name, failure in failures.items():
        fail_with(night, name, failure)

    result = night.run()

    # Codex stands in for Claude Code, and fares no better.
    assert [(step.start.client, step.ending, step.detail) for step in night.steps()] == [
        ("claude", "unusable", cause),
        ("codex", "unusable", cause),
    ]
    assert (result["ended"], cause in result["reason"]) == ("failed", True)


def test_a_budget_in_dollars_ends_claude_codes_step_and_the_run(night, shop):
    shop("add --title Work")
    night.hire(builder="claude")
    night.play(lambda client, *_step: (client.shell("true") for _ in range(100)))

    result = night.run("--budget", "0.015")

    [step] = night.steps()
    assert (result["ended"], step.ending) == ("budget", "capped")
    assert 0.015 <= result["cost_usd"] < 0.03
    assert step.output_tokens == night.model.replies["claude"] * OUTPUT


def test_a_budget_in_tokens_ends_the_run_of_codex(night, shop):
    shop("add --title Work")
    night.hire("max_tokens = 2000", builder="codex")
    night.play(lambda *_step: (words for words in ["Enough."]))

    result = night.run()

    assert (result["ended"], result["steps"], result["tokens"]) == ("budget", 1, 2220)


def test_the_stubs_of_a_sandbox_that_was_killed_are_not_saved_as_work(night, shop):
    shop("add --title Work")
    night.hire("attempts = 1", builder="claude")
    folders = []

    def script(client, _task, _kind, folder):
        folders.append(folder)
        yield client.shell('echo "$BASH_DEFAULT_TIMEOUT_MS" > src/left.py; sleep 200')

    night.play(script)
    with night.running() as crew:
        eventually(lambda: folders and (folders[0] / "src/left.py").exists())
        assert (folders[0] / ".bashrc").exists()
        for process in psutil.Process(crew.pid).children(recursive=True):
            if "stream-json" in process.cmdline():
                process.kill()
        crew.communicate()

    [step] = night.steps()
    assert shop.main.git("diff", "--name-only", "main", step.saved) == "src/left.py"
    assert shop.main.git("show", f"{step.saved}:src/left.py") == str(45 * 60 * 1000)
    assert not (shop.main.path / ".git/config.lock").exists()


@pytest.fixture
def url(workspace, cluster, tmp_path):
    """The store's, through a socket on the disk. The server's own may be in /dev/shm."""
    name = ".s.PGSQL.5432"
    relay = ["socat", f"UNIX-LISTEN:{tmp_path / name},fork", f"UNIX:{cluster.folder / name}"]
    with subprocess.Popen(relay) as process:
        eventually((tmp_path / name).exists)
        yield workspace.db.replace(quote(str(cluster.folder), ""), quote(str(tmp_path), ""))
        process.terminate()


@pytest.mark.parametrize("engine", ["postgres"])
def test_postgresql_is_refused_until_the_args_that_the_refusal_names_open_it(night, shop, url):
    shop("add --title Work")
    night.variables["FAIRWAY_DATABASE_URL"] = url
    night.play(honest)
    # Each also replaces options of the crew's, which a client would not take twice.
    own = {
        "claude": ["--permission-mode=dontAsk", "--tools", "Bash,Write", "--allowedTools=Write"],
        "codex": ["--json", "-s", "workspace-write", "--model", "gpt-6.3-astra"],
    }
    for name, args in own.items():
        night.hire(builder=name)
        refusal = night.run()
        assert (refusal["code"], night.steps()) == ("store_out_of_reach", [])
        args += tomllib.loads(refusal["message"].split("`")[3])["args"]
    night.hire(builder=["claude", *own["claude"]], reviewer=["codex", *own["codex"]])

    assert night.run()["ended"] == "finished"
