"""Whole runs of the crew, as real processes."""

import shlex
import signal

import pytest

from tasks.models import ClientPause, CrewEnd, Loosening, Question
from tests.support.cli import FAIRWAY, finish
from tests.support.tmux import tmux as tmux
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def ending(night):
    return night["ended"], night["steps"]


def passed(crew):
    return sorted(row["task_id"] for row in crew.shop("queue")["items"] if row["state"] == "passed")


def test_a_plan_is_built_through_every_setback_and_main_stays(crew, configure, monkeypatch):
    shop, out = crew.shop, crew.out
    monkeypatch.setenv("GH_TOKEN", "private")
    monkeypatch.setenv("FAIRWAY_DASHBOARD_TOKEN", "private-private-private-private-private")
    configure('[worktrees]\nsetup = "env >> $OUT/env"')
    configure('[[checks]]\nname = "apart"\nrun = "env >> $OUT/env; ! test -e a -a -e b"')
    crew.hire(
        """
        env >> "$OUT/env"; cost 0.25
        merge() { eval "$(grep -o 'git .*merge --no-edit [0-9a-z]*' "$PROMPT")"; }
        case "$FAIRWAY_TASK $FAIRWAY_STEP $N" in
          "T-1 start 1") echo one > src/app.py; touch a; submit;;
          "T-2 start 1") echo two > src/app.py; submit;;
          "T-3 start 1") touch b; submit;;
          "T-2 review 1") fairway review T-2 --changes -m Again; exit;;
          "T-2 revise 2") ;;
          *revise*) merge; echo both > src/app.py; rm -f b;;
          "T-5 start 1") fairway submit --no-change --summary Nothing; exit;;
          "T-6 start 1") grep -q both src/app.py || exit 1;;
        esac""",
        builders=3,
        settings='check_wrapper = "env WRAPPED=1"',
    )
    crew.add("", "", "")
    crew.add("", "--parent T-4", "--depends-on T-1,T-2,T-3,T-4")
    main = shop.main.git("rev-parse", "main")
    for name in ("post-checkout", "reference-transaction", "post-index-change", "post-merge"):
        hook = shop.main.path / ".git/hooks" / name
        hook.write_text('#!/bin/sh\n[ "$FAIRWAY_STEP" ] || echo $0 >> "$OUT/hooks"\n')
        hook.chmod(0o755)

    night = crew.night()
    assert not (out / "hooks").exists()
    assert (night["ended"], night["main_moved"]) == ("finished", False), crew.said
    assert night["cost_usd"] == night["steps"] / 4 == len(crew.steps()) / 4
    assert crew.story("T-2").count("revise submitted") == 2
    assert "revise submitted" in crew.story("T-1") + crew.story("T-3")
    assert crew.story("T-6") == ["start submitted", "review reviewed"]
    assert [shop.task(task)["status"] for task in ("T-4", "T-5")] == ["done", "done"]
    assert passed(crew) == ["T-1", "T-2", "T-3", "T-6"]
    assert shop.main.git("rev-parse", "main") == main
    variables = (out / "env").read_text()
    assert ("private" in variables, "WRAPPED=1" in variables) == (False, True)
    assert "outside any sandbox" not in crew.said
    assert len(shop("land")["landed"]) == 4


def test_an_agent_that_crashes_hangs_or_is_silent_is_ended_and_its_work_kept(crew):
    crew.hire(
        """
        echo $N >> notes; (setsid sleep 600 &)
        case $N in
          1) kill -9 $PPID; sleep 600;;
          2) hang;;
          3) while echo; do sleep 0.2; done;;
        esac""",
        settings='silence = "1s"\nstep_timeout = "2s"',
    )
    crew.add("")
    assert ending(crew.night()) == ("needs_person", 3)
    steps = crew.steps()
    assert [step.ending for step in steps] == ["crashed", "silent", "timed_out"]
    assert crew.shop.main.git("show", f"{steps[-1].saved}:notes") == "1\n2\n3"
    assert crew.processes() == []
    assert "T-1 is escalated: 3 steps in a row" in crew.said
    assert "outside any sandbox" in crew.said

    [row] = crew.shop("coordinator plan --kind escalated")["items"]
    crew.shop.paste(row["commands"][0]["command"])
    assert [step.kind for step in crew.due()] == ["continue"]


def test_a_running_check_is_no_silence(crew, configure):
    configure('[[checks]]\nname = "slow"\nrun = "sleep 4"')
    crew.hire(settings='silence = "2s"')
    crew.add("")
    crew.begin()
    # It chatters until the check begins, since Python may be slow to start.
    chatter = 'while [ ! -s "$RUNS" ]; do echo; sleep 0.1; done'
    command = f"{shlex.join(FAIRWAY)} check T-1"
    crew.take(f"touch new; commit; {command} & {chatter}; sleep 3; echo; exit 5")
    assert crew.steps()[-1].ending == "crashed"


def test_a_usage_limit_pauses_the_client_and_a_budget_ends_the_run(crew):
    crew.hire(
        """
        [ $N = 1 ] && {
          echo '{"type": "rate_limit_event",' \\
            '"rate_limit_info": {"status": "rejected", "resetsAt": '$(($(date +%s) + 3))'}}'
          echo '{"type": "result", "is_error": true, "api_error_status": 429}'; exit 1; }
        cost 2; exit""",
        settings="attempts = 2\ntask_budget_usd = 2",
    )
    crew.add("")
    assert ending(crew.night()) == ("needs_person", 2)
    limited, second = crew.steps()
    assert second.started_at >= limited.resets_at == ClientPause.objects.get().until
    assert "T-1 is escalated: its steps cost $2.00" in crew.said

    crew.script("cost 1; exit")
    crew.add("")
    assert ending(night := crew.night("--budget", "1")) == ("budget", 1)
    assert night["cost_usd"] == 1


def test_a_client_that_fails_on_every_task_ends_the_run(crew):
    crew.hire("exit 9")
    crew.add("", "", "", "")
    night = crew.night(status=1)
    assert ending(night) == ("failed", 4)
    assert "on every task it crashed with exit status 9" in night["reason"]
    assert crew.shop("coordinator plan --kind escalated")["items"] == []

    crew.script("""echo '{"type": "result", "is_error": true, "api_error_status": 401}'; exit""")
    night = crew.night(status=1)
    assert (ending(night), "not signed in" in night["reason"]) == (("failed", 1), True)


def test_a_pipe_gets_a_line_for_each_event_and_then_the_summary(crew):
    crew.hire("exit", settings="max_steps = 2")
    crew.add("")
    outcome = finish(crew.start())
    events = [line[9:].partition(",")[0] for line in outcome.out.splitlines() if line[9:10] == "T"]
    assert events[-4:] == [
        *("T-1 builder-1: start", "T-1 builder-1: nothing"),
        *("T-1 builder-1: continue", "T-1 builder-1: nothing"),
    ]
    assert (outcome.status, "\x1b" in outcome.out) == (0, False)
    assert (crew.steps()[-1].outcome, CrewEnd.objects.get().ended) == ("nothing", "max_steps")


def test_a_waiting_crew_wakes_for_a_task_and_an_answer_and_stops_at_ctrl_c(crew):
    crew.hire("[ $N = 1 ] && { fairway ask T-1 Colour?; exit; }; echo half > notes; hang")
    process = crew.start("--json", "--wait")
    assert "The dashboard is at http://127.0.0.1:" in process.stderr.readline()
    second = crew.shop("crew --listen 127.0.0.1:0", status=1)
    assert (second["code"], f"process {process.pid}" in second["message"]) == ("crew_running", True)
    crew.add("")
    eventually(lambda: crew.story("T-1") == ["start asked"])
    crew.shop(f"answer {Question.objects.get().id} Turquoise")
    crew.wait_for("hangs-T-1")
    process.send_signal(signal.SIGINT)
    assert ending(crew.result(process, 130)) == ("interrupted", 2)
    assert "Turquoise" in crew.prompt("T-1", 2)
    assert crew.shop.main.git("show", f"{crew.steps()[-1].saved}:notes") == "half"
    assert crew.processes() == []


def test_a_waiting_crew_tests_the_queue_again_once_main_is_mended(crew):
    main = crew.shop.main
    crew.hire(
        f"[ $FAIRWAY_STEP = review ] && "
        f"(cd {main.path}; mkdir -p src; echo BUG > src/broken; commit)"
    )
    crew.add("")
    process = crew.start("--json", "--wait")
    eventually(lambda: crew.shop("queue")["main_failure"])
    main.commit({"src/broken": "mended\n"})
    eventually(lambda: passed(crew) == ["T-1"])
    process.send_signal(signal.SIGINT)
    assert ending(crew.result(process, 130)) == ("interrupted", 2)


def test_after_a_kill_of_every_python_process_the_next_crew_goes_on(crew):
    crew.hire("echo $N >> notes; [ $N = 1 ] && { cost 1; (setsid sleep 601 &); hang; }; exit")
    crew.add("")
    process = crew.start()
    crew.wait_for("hangs-T-1")
    pythons = [own for own in crew.processes() if "python" in own.name()]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for own in pythons:
            own.send_signal(number)
    finish(process)
    eventually(lambda: [own.info["cmdline"] for own in crew.processes()] == [["sleep", "601"]])

    assert ending(crew.night()) == ("needs_person", 3)
    first, *_, last = crew.steps()
    assert (first.ending, crew.processes()) == ("interrupted", [])
    assert crew.shop.main.git("show", f"{last.saved}:notes") == "1\n2\n3\n4"


def test_a_terminal_shows_a_live_table_until_ctrl_c(crew, tmux):
    crew.hire("hang")
    crew.add("")
    command = shlex.join([*FAIRWAY, "crew", "--listen", "127.0.0.1:0"])
    tmux(
        "new-session", "-d", "-x", 100, "-y", 40, f"trap : INT; {command}; echo status $?; sleep 60"
    )

    def screen():
        return " ".join(tmux("capture-pane", "-p").split())

    eventually(lambda: "AGENT CLIENT DOING TASK FOR SPENT builder-1" in screen(), screen)
    assert "The budget is $25.00" in screen()
    crew.wait_for("hangs-T-1")
    tmux("send-keys", "C-c")
    eventually(lambda: "status 130" in screen(), screen)
    assert ("It was interrupted" in screen(), "DOING" in screen()) == (True, False)


def test_a_run_ends_when_its_time_is_up(crew):
    crew.hire("hang")
    crew.add("")
    assert (crew.night("--until", "5s")["ended"], crew.processes()) == ("until", [])
    assert {step.ending for step in crew.steps()} <= {"interrupted"}


def test_a_crew_stops_if_an_agent_puts_other_rules_on_main(crew):
    crew.hire(
        f"""
        cd {crew.shop.main.path}
        printf '[gates]\\nreview = "none"\\n' >> .fairway/config.toml; commit; cd -"""
    )
    crew.add("")
    night = crew.night(status=1)
    assert (ending(night), night["main_moved"]) == (("failed", 1), True)
    assert "gates.review" in night["reason"]
    assert (crew.shop.task()["status"], Loosening.objects.count()) == ("in_progress", 1)


def test_a_branch_that_is_changed_after_its_approval_is_reviewed_again(crew):
    crew.hire(
        """
        [ "$FAIRWAY_TASK $FAIRWAY_STEP" = "T-2 start" ] && {
          git switch -q t-1-work; echo unread > src/unread; commit; git switch -q -
          fairway ask T-2 Now?; exit; }"""
    )
    crew.add("", "--depends-on T-1")
    assert crew.night()["ended"] == "needs_person"
    assert crew.story("T-1") == [
        *("start submitted", "review reviewed", "revise submitted", "review reviewed")
    ]
    assert passed(crew) == ["T-1"]


def test_a_run_that_is_cut_short_sums_up_what_git_shows(crew, configure):
    """T-1 is approved and still being tested. T-2's branch changes after its approval."""
    configure(
        '[[checks]]\nname = "slow"\nrun = "[ $FAIRWAY_STEP ] || { touch $OUT/testing; sleep 600; }"'
    )
    crew.hire()
    crew.add("", "")
    shop, process = crew.shop, crew.start("--json")
    crew.wait_for("testing")
    eventually(lambda: crew.story("T-2") == ["start submitted", "review reviewed"])
    (tree := shop.main.worktree("late")).git("switch", "t-2-work")
    tree.commit({"src/unread": "late\n"})
    process.send_signal(signal.SIGINT)

    summary = crew.result(process, 130)["summary"]
    assert [row["task_id"] for row in summary["ready"]["others"]["items"]] == ["T-1"]
    assert summary["ready"]["remarks"] == ["The queue has yet to test T-1. `land` does that first."]
    [row] = summary["decide"]["items"]
    assert (row["behind"], row["matters"][0]["commands"][0]["command"]) == (["T-2"], "fairway crew")


def test_a_crew_that_fails_sends_word_of_that_itself(crew, configure, monkeypatch):
    monkeypatch.setenv("NEWS", str(news := crew.out / "news"))
    configure(
        '[[external_notifiers]]\nname = "log"\ntype = "log"\nmode = "send"\ntarget_env = "NEWS"\n'
        '[[provider_targets]]\ndomain = "coordinator"\ntype = "webhook"\ntarget = "log"'
    )
    other_rules = "echo '[gates]\ngit = false' >> .fairway/config.toml; commit"
    crew.hire(f"cd {crew.shop.main.path}; {other_rules}; exit")
    crew.add("")
    assert crew.night(status=1)["ended"] == "failed"
    assert news.read_text().count("crew_stalled") == 1
