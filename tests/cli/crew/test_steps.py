"""Single steps: which are due, what their prompts say, and what becomes of the work they leave."""

import shutil
import subprocess
from datetime import timedelta

import pytest
import time_machine

from cli.crew.step import finish_abandoned
from tasks.actions.crew import start_step
from tasks.actions.worktrees.kept import forget_saved_work
from tasks.core import times
from tasks.models import StepStart
from tasks.store.connection import last_event_id
from tasks.workspace.actors import Actor
from tests.support.git import Repo
from tests.support.hooks import text_on

pytestmark = pytest.mark.slow

LOOK = 'git status --porcelain --branch > "$OUT/seen"'
OWN = '"$(git rev-parse --git-dir)"'
# It leaves the branch with a commit that conflicts with that of the branch `other`.
FORK = """git switch -qc other; echo theirs > src/app.py; commit
git switch -q -; echo ours > src/app.py; commit"""


def seen(crew):
    return (crew.out / "seen").read_text().splitlines()


def kinds(crew):
    return [f"{step.kind} {step.task_id} {step.role}" for step in crew.due()]


def later():
    return time_machine.travel(times.now() + timedelta(minutes=11))


def test_a_step_knows_who_it_is_and_its_output_stays_in_its_log(running):
    shop = running.shop
    assert shop("crew log T-1", status=1)["code"] == "no_steps"
    step = running.take("echo $FAIRWAY_ROLE $FAIRWAY_TASK $FAIRWAY_STEP; echo All is done >&2")
    assert (step.outcome, step.ending, step.cost_usd) == ("nothing", "exited", None)
    shop("record handoff T-1 --to builder --payload", "Mind the gap")
    step = running.take("echo $FAIRWAY_SESSION; exit 3")
    assert step.how_it_ended == "crashed with exit status 3"

    first, second = (log["text"] for log in shop("crew log T-1 --all")["items"])
    assert (first, second) == ("builder T-1 start\nAll is done\n", f"{step.session}\n")
    assert "That is the last of 2 steps." in shop.say("crew log T-1").out
    assert "All is done" not in shop.say("task-detail T-1 --json").out
    prompt = running.prompt("T-1", 2)
    assert "An earlier step stopped without submitting, so this is still to do." in prompt
    assert "Mind the gap" in prompt
    assert text_on(f"/context/stack/?session={step.session}") == prompt
    assert shop("inbox", role="builder")["items"] == []


def test_every_message_that_counts_as_delivered_is_in_the_prompt(running):
    notes = [f"Note {number} of seven" for number in range(1, 8)]
    for note in notes:
        running.shop("record handoff T-1 --to builder --payload", note)
    with running.step() as step:
        assert [note for note in notes if note in step.prompt] == notes
    assert running.shop("inbox", role="builder")["items"] == []


@pytest.mark.parametrize(
    "moves", ["git switch -q {}; {}", "{1}; git branch -f {0}"], ids=["on it", "by force"]
)
def test_what_a_reviewer_commits_on_the_tasks_branch_is_thrown_away(running, moves):
    running.build()
    task = running.shop.task()
    running.take(moves.format(task["branch"], "echo mine > src/new.py; commit") + f"; {LOOK}")
    assert len(seen(running)) == 1
    assert running.shop.main.git("rev-parse", task["branch"]) == task["commit"]
    assert kinds(running) == ["review T-1 reviewer"]


def test_finishing_comes_before_starting(running):
    running.add("", "")
    running.build()
    assert kinds(running) == ["review T-1 reviewer", "start T-2 builder"]
    with running.step() as step:
        step.tree.write({"src/scribble": "x"})
        assert step.tree.git("rev-parse", "HEAD") == running.shop.task()["commit"]
        step("review T-1 --changes -m 'Name it better'")
    assert not (step.tree.path / "src/scribble").exists()
    assert kinds(running) == ["revise T-1 builder", "start T-2 builder"]
    with running.step() as step:
        assert "Name it better" in step.prompt
        assert step.prompt.count("Work here") == 1
        assert step("next")["task_id"] == "T-1"
        step("set-status T-1 blocked --reason 'No access'")
    assert running.story("T-1") == ["start submitted", "review reviewed", "revise blocked"]
    assert kinds(running) == ["start T-2 builder"]


def test_a_question_holds_no_agent_and_goes_to_a_step_of_its_role(running):
    with running.step() as step:
        question = step("ask T-1 Colour? --to reviewer")["id"]
    assert kinds(running) == ["message T-1 reviewer"]
    with running.step() as step:
        step(f"answer {question} Blue")
    running.build()
    with running.step() as step:
        question = step("ask T-1 Why? --to builder")["id"]
    assert kinds(running) == ["message T-1 builder"]
    with running.step() as step:
        step(f"answer {question} Because")
    with running.step() as step:
        assert "Because" in step.prompt
        question = step("ask T-1 Really?")["id"]
    assert kinds(running) == []
    running.shop(f"answer {question} Yes")
    running.approve()
    assert running.story("T-1") == [
        *("start asked", "message answered", "continue submitted"),
        *("review asked", "message answered", "review asked", "review reviewed"),
    ]


def test_a_step_answers_in_the_worktree_of_the_step_that_asked(running):
    with running.step() as step:
        question = step("ask T-1 Colour? --to reviewer")["id"]
    with running.step() as answerer:
        assert answerer(f"answer {question} Blue", at=step.tree)["answer"] == "Blue"


@pytest.mark.parametrize(
    "then",
    [
        f"touch {OWN}/index.lock {OWN}/HEAD.lock {OWN}/../../refs/heads/t-1-work.lock",
        "git update-index --assume-unchanged src/app.py; git switch -qc other; echo no > .git",
        "git checkout -q --orphan other; rm .git; git init -q",
    ],
)
def test_what_was_not_committed_is_put_back(running, then):
    step = running.take(f"echo new > src/new.py; echo more >> src/app.py; rm db/*; {then}")
    assert running.shop.main.git("show", f"{step.saved}:src/new.py") == "new"
    running.take("exit 1")
    running.take(f"{LOOK}; commit")
    assert seen(running) == ["## t-1-work", " D db/schema.sql", " M src/app.py", "?? src/new.py"]
    assert "is back in the worktree" in running.prompt("T-1", 3)
    assert running.shop.main.git("show", "t-1-work:src/new.py") == "new"
    assert running.steps()[-1].saved == ""
    assert "Saved by the crew" not in running.prompt("T-1", 3)


def test_a_merge_goes_on_where_it_was(running):
    running.take(f"{FORK}; git merge other; echo both > src/app.py")
    running.take("commit")
    main = running.shop.main
    assert main.git("show", "t-1-work:src/app.py") == "both"
    assert main.git("rev-parse", "t-1-work^2") == main.git("rev-parse", "other")


@pytest.mark.parametrize(
    "script",
    [
        f"{FORK}; git rebase other; echo both > src/app.py",
        "git switch -qc other; echo both > src/app.py; commit",
    ],
)
def test_each_later_step_is_told_of_work_that_was_left_off_the_branch(running, script):
    saved = running.take(script).saved
    assert running.shop.main.git("show", f"{saved}:src/app.py") == "both"
    running.take("exit 1")
    running.take(LOOK)
    assert seen(running) == ["## t-1-work"]
    assert f"git log --stat -3 {saved}" in running.prompt("T-1", 3)


def test_a_deleted_worktree_is_replaced(running):
    running.take('echo new > src/new.py; commit; rm -rf "$PWD"')
    assert running.take('cat src/new.py > "$OUT/seen"').ending == "exited"
    assert seen(running) == ["new"]


def test_work_in_a_submodule_is_left_where_it_is(crew, tmp_path, caplog):
    Repo.create(tmp_path / "lib").commit({"lib.py": "one\n"})
    add = ("-c", "protocol.file.allow=always", "submodule", "add", "-q")
    crew.shop.main.git(*add, tmp_path / "lib", "lib")
    crew.hire()
    crew.add("")
    crew.begin()
    crew.take('pwd > "$OUT/first"; echo two > lib/lib.py; echo new > src/new.py')
    first = (crew.out / "first").read_text().strip()
    assert f"The crew leaves {first} as it is" in caplog.text
    crew.take(f'{LOOK}; cat lib/lib.py {first}/lib/lib.py >> "$OUT/seen"')
    assert seen(crew) == ["## t-1-work", "?? src/new.py", "one", "two"]


def test_a_set_up_that_fails_leaves_the_task_to_be_started(crew, configure):
    configure('[worktrees]\nsetup = "echo private; test -e $OUT/mended"')
    crew.hire()
    crew.add("")
    crew.begin()
    step = crew.take(":")
    assert (step.ending, "The set-up" in step.detail) == ("not_started", True)
    assert "| private" in crew.shop("crew log T-1")["items"][0]["text"]
    assert crew.shop.task()["status"] == "todo"
    (crew.out / "mended").touch()
    assert (crew.take(":").ending, crew.shop.task()["branch"]) == ("exited", "t-1-work")


def test_a_branch_that_a_person_has_checked_out_is_left_alone(running):
    running.take("echo new > src/new.py")
    running.shop.main.git("switch", "t-1-work")
    running.shop.main.write({"src/app.py": "mine\n"})
    step = running.take(":")
    assert (step.ending, "is checked out in" in step.detail) == ("not_started", True)
    assert running.shop.main.git("status", "--porcelain") == "M src/app.py"
    running.shop.main.git("switch", "main")
    running.take(LOOK)
    assert seen(running) == ["## t-1-work", "?? src/new.py"]


def test_a_step_that_was_killed_before_it_had_a_worktree_can_be_finished(running):
    running.take(":")
    start = StepStart(run=running.run, task_id="T-1", kind="continue", log="none.log")
    finish_abandoned(start_step(Actor("builder", "crew-1"), start), running.run.main)
    assert running.steps()[-1].ending == "interrupted"


def test_the_crew_takes_over_from_an_agent_that_has_gone(crew):
    shop = crew.shop
    crew.hire()
    head = shop.start().commit({"src/new.py": "new\n"})
    crew.begin()
    assert crew.due() == []
    shutil.rmtree(shop.tree.path)
    shop("sync")
    with later():
        crew.take('git rev-parse HEAD > "$OUT/seen"')
    assert (seen(crew), shop.task()["seat"]) == ([head], "crew T-1")
    assert "## Taken over" in crew.prompt("T-1", 1)


def test_an_agent_that_takes_over_from_the_crew_gets_its_saved_work(running):
    running.take("echo new > src/new.py")
    with later():
        assert running.shop("next", role="builder")["kind"] == "idle"
    running.end()
    with later():
        step = running.shop("next", role="builder")
    assert "refs/fairway/saved/" in step["text"]
    [command] = [line for line in step["text"].splitlines() if " restore " in line]
    subprocess.run(command, shell=True, check=True)
    assert Repo(step["worktree"]).git("status", "--porcelain") == "?? src/new.py"


def saved_refs(crew):
    forget_saved_work()
    return crew.shop.main.git("for-each-ref", "--format=%(refname)", "refs/fairway/saved/").split()


def test_saved_work_is_forgotten_once_its_task_has_landed(running):
    running.take("echo new > src/new.py")
    running.build()
    running.approve()
    running.end()
    assert len(saved_refs(running)) == 1
    running.shop.main.git("merge", "--ff-only", "t-1-work")
    running.shop("sync")
    assert (running.shop.task()["status"], saved_refs(running)) == ("done", [])


def test_saved_work_that_never_landed_stays_until_it_is_pruned(running):
    def prune(options=""):
        [row] = running.shop(f"worktree prune --saved {options}")["items"]
        assert (row["path"], row["ignored_files"]) == (ref, ["src/new.py"])
        return row["removed"]

    running.take("echo new > src/new.py")
    [ref] = saved_refs(running)
    assert not prune("--force")
    with running.step() as step:
        (step.tree.path / "src/new.py").unlink()
        step("submit --no-change --summary Nothing")
    running.approve()
    running.end()
    running.shop("sync")
    assert (running.shop.task()["status"], saved_refs(running)) == ("done", [ref])
    assert (prune("--dry-run"), saved_refs(running)) == (True, [ref])
    assert (prune(), saved_refs(running)) == (True, [])


def test_work_that_an_earlier_store_saved_neither_replaces_a_steps_nor_goes_with_it(running):
    main = running.shop.main
    other = main.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Not committed")
    refs = [
        f"refs/fairway/saved/{number}" for number in range(last_event_id(), last_event_id() + 20)
    ]
    for ref in refs:
        main.git("update-ref", ref, other)

    step = running.take("echo new > src/new.py")
    assert f"refs/fairway/saved/{StepStart.objects.get().id}" in refs
    assert main.git("show", f"{step.saved}:src/new.py") == "new"
    running.shop("worktree prune --saved")
    assert len(saved_refs(running)) == 21
    running.shop("worktree prune --saved --force")
    assert [main.git("rev-parse", ref) for ref in saved_refs(running)] == [step.saved]


def test_no_step_starts_with_settings_that_an_agent_left(crew):
    crew.shop.main.write({".claude/settings.json": "own\n", ".gitignore": "*.local.json\n"})
    crew.hire()
    crew.add("", "")
    crew.begin()
    look = 'cat .claude/* .codex/* .mcp.json > "$OUT/seen"'
    crew.take(
        "echo hook | tee .claude/settings.json .mcp.json .claude/settings.local.json; commit\n"
        "mkdir .codex; echo hook > .codex/config.toml"
    )
    unhide = 'eval "$(grep ^git.update-index "$PROMPT")"'
    crew.take(f"{look}; echo new > src/new.py; commit; {unhide}; echo more >> .mcp.json; commit")
    assert seen(crew) == ["own"]
    assert crew.shop.main.git("show", "t-1-work:.mcp.json") == "hook\nmore"

    crew.shop("set-status T-1 cancelled")
    crew.shop.main.git("merge", "--ff-only", "t-1-work")  # as an agent could
    assert (crew.take(look).task_id, seen(crew)) == ("T-2", ["own"])
