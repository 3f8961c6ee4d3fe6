import json
import os
import signal
from subprocess import DEVNULL, PIPE

import pytest

from tasks.models import Evidence
from tests.support.cli import finish, spawn


@pytest.fixture(autouse=True)
def _task(fairway):
    fairway("add", "A", "--title", "x")


def test_output_and_exit_status_pass_through_and_only_the_result_is_stored(repo):
    outcome = finish(
        spawn("run", "A", "--", "sh", "-c", "cat; echo oops >&2; exit 3", "--json", stdin=PIPE),
        "in\n",
    )
    assert (outcome.status, outcome.out, outcome.err.splitlines()[0]) == (3, "in\n", "oops")
    row = Evidence.objects.get()
    assert (row.result, row.observed, row.dirty) == ("fail", True, False)
    assert (row.commit, row.notes) == (repo.git("rev-parse", "HEAD"), "Exit status 3.")


def test_the_command_gets_the_users_environment_and_json_stays_one_object():
    given = {name: value for name, value in os.environ.items() if name.startswith("FAIRWAY_")}
    given |= {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "GIT_DIR": "elsewhere"}
    given |= {"DJANGO_SETTINGS_MODULE": "shop.settings", "TZ": "Asia/Tokyo"}
    outcome = finish(spawn("run", "A", "--json", "--", "env", env=given))
    assert dict(line.split("=", 1) for line in outcome.err.splitlines()) == given
    assert json.loads(outcome.out)["dirty"] is None


def test_an_artifact_gets_a_copy_and_does_not_dirty_the_tree(fairway, repo, capfd):
    for word in ("first", "$second"):
        row = fairway("run", "A", "--artifact", "logs/run.log", "--", "echo", word)
    assert (row["dirty"], row["command_text"]) == (False, "echo '$second'")
    assert (repo.path / "logs/run.log").read_text() == "$second\n"
    assert capfd.readouterr().err == "first\n$second\n"


def test_a_tree_is_dirty_if_it_was_or_the_command_changed_a_tracked_file(fairway, repo):
    assert fairway("run", "A", "--", "touch", "product")["dirty"] is False
    assert fairway("run", "A", "--", "rm", "product")["dirty"] is True
    assert fairway("run", "A", "--", "sh", "-c", "echo >> README.md")["dirty"] is True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_partial(number):
    process = spawn("run", "A", "--", "sh", "-c", "echo started; exec sleep 60", stdin=DEVNULL)
    process.stdout.readline()
    process.send_signal(number)
    assert finish(process).status == 128 + number
    assert Evidence.objects.get().result == "partial"


def test_nothing_runs_or_is_recorded_when_it_is_refused(fairway, workspace):
    assert fairway.refused("run", "B", "--", "touch", "ran")["code"] == "task_not_found"
    assert (
        fairway.refused("run", "A", "--artifact", "ran", "--", "make test")["code"]
        == "command_not_run"
    )
    assert not (workspace.root / "ran").exists()


def test_only_a_clean_observed_pass_on_the_tasks_commit_opens_the_gate(fairway, repo, configure):
    configure("[gates]\nrequire_observed_evidence = true")
    fairway("update", "A", "--commit", "HEAD")
    fairway("run", "A", "--", "true")  # The config is Fairway's own, so the tree is clean.
    gates = fairway("merge-ready", "A", status=1)["checks"]
    assert [gate["outcome"] for gate in gates if gate["name"] == "evidence"] == ["pass"]
    fairway("update", "A", "--commit", repo.commit({"a.py": ""}))
    fairway("record", "evidence", "A", "--command-text", "true", "--result", "pass")
    assert "no observed pass" in fairway.refused("set-status", "A", "done")["message"]


def test_a_run_outside_the_repository_proves_no_commit(fairway, repo, workspace, tmp_path_factory):
    elsewhere = ("-C", tmp_path_factory.mktemp("elsewhere"), "--config", workspace.config_path)
    row = fairway(*elsewhere, "run", "A", "--", "true")
    assert (row["result"], row["commit"], row["dirty"]) == ("pass", "", None)


def test_a_pass_on_a_dirty_tree_is_not_the_observed_pass_that_the_gate_needs(
    fairway, repo, configure
):
    configure("[gates]\nrequire_observed_evidence = true")
    fairway("add", "--title", "x", "--commit", repo.commit())
    repo.write({"uncommitted.py": ""})
    fairway("run", "T-1", "--", "true")
    assert (
        "no observed pass on a clean tree"
        in fairway.refused("set-status", "T-1", "done")["message"]
    )
    (repo.path / "uncommitted.py").unlink()
    fairway("run", "T-1", "--", "true")
    fairway("set-status", "T-1", "done")
