from datetime import timedelta
from pathlib import Path

import pytest

from tasks.models import Event, RecordedPacket
from tests.support.documents import HOSTILE, header, headings, section

CONTEXT = [
    *["Context Packet: T-1", "Goal", "Non-Goals", "Current State", "Architecture Context"],
    *["Environment", "Workflow Regression Pack", "Owned Files / Systems", "Must Not Touch"],
    *["Commands To Run", "Acceptance", "Known Risks", "Stop Conditions", "Deviation Rules"],
    "Handoff Format",
]
SECTION_OF = {
    "--goal": "Goal",
    "--non-goal": "Non-Goals",
    "--current-state": "Current State",
    "--architecture-context": "Architecture Context",
    "--environment": "Environment",
    "--owned": "Owned Files / Systems",
    "--must-not-touch": "Must Not Touch",
    "--command": "Commands To Run",
    "--acceptance": "Acceptance",
    "--risk": "Known Risks",
    "--stop-condition": "Stop Conditions",
    "--deviation-rule": "Deviation Rules",
}
BUGFIX = {
    "--root-cause": "Root Cause",
    "--impact": "Impact",
    "--proof-command": "Proof Command",
    "--regression-coverage": "Regression Coverage",
    "--scope-drift": "Scope Drift",
    "--residual-risk": "Residual Risk",
    "--follow-up": "Follow-Up / Blocker",
}
FLOW = {
    "--causal-goal": "Causal Goal",
    "--last-blocker": "Last Blocker",
    "--allowed-proof": "Allowed Proof",
    "--forbidden-action": "Forbidden Actions",
    "--reviewed-command": "Reviewed Commands",
    "--artifact": "Artifacts",
    "--next-action": "Next Owner / Action",
    "--residual-risk": "Residual Risk",
    "--no-go": "No-Go Conditions",
}
FILES = {"src/auth/login.py": "", "src/auth/limits.py": "", "src/pay.py": ""}


@pytest.fixture
def task(fairway):
    fairway(
        *["add", "--title", "Limit logins", "--role", "builder", "--track", "auth"],
        *["--target-paths", "src/auth/", "--must-not-touch", "migrations/"],
        *["--acceptance", "429 after five", "--notes", "Use Redis."],
    )


def context(fairway, *options):
    return fairway("packet", "context", "T-1", *options)["text"]


def test_a_well_described_task_needs_no_options(fairway, task):
    status, text, err = fairway.text("packet", "context", "t-1")

    assert (status, err) == (0, "")
    assert headings(text) == CONTEXT
    assert header(text) == [
        ("task_id", "T-1"),
        ("track_id", "auth"),
        ("owner_lane", "builder"),
        ("handoff_required", "true"),
        ("workflow_regression_pack", ""),
    ]
    assert section(text, "Goal") == "Limit logins"
    assert section(text, "Owned Files / Systems") == "- `src/auth/`"
    assert section(text, "Current State").endswith("Use Redis.")


@pytest.mark.parametrize(
    ("kind", "sections", "fields"),
    [
        ("context", SECTION_OF, ["--owner"]),
        ("bugfix", BUGFIX, ["--bug-summary", "--owning-layer"]),
        ("critical-flow", FLOW, ["--next-owner"]),
    ],
)
def test_each_option_fills_its_section_and_can_forge_no_other(fairway, kind, sections, fields):
    fairway("add", "--title", "Plain")
    fairway("add", "--title", HOSTILE, "--notes", HOSTILE, "--acceptance", HOSTILE)
    fairway("checkpoint", "record", "T-2", "--summary", HOSTILE)
    fairway("record", "evidence", "T-2", "--command-text", HOSTILE, "--result", "fail")
    fairway("record", "handoff", "T-2", "--to", "builder", "--payload", HOSTILE)
    fairway("set-status", "T-2", "blocked", "--reason", HOSTILE)
    flags = [*sections, *fields]

    plain = fairway("packet", kind, "T-1", *(f"{flag}=from{flag}" for flag in flags))["text"]
    hostile = fairway("packet", kind, "T-2", *(f"{flag}={HOSTILE}" for flag in flags))["text"]

    for flag, heading in sections.items():
        assert f"from{flag}" in section(plain, heading)
    assert [value for _, value in header(plain) if "from" in value] == [f"from{f}" for f in fields]
    last = [] if kind == "context" else ["Review Questions"]
    assert [one for one in headings(plain) if one in [*sections.values(), *last]] == [
        *sections.values(),
        *last,
    ]
    assert headings(hostile)[1:] == headings(plain)[1:]
    assert [name for name, _ in header(hostile)] == [name for name, _ in header(plain)]
    assert "{{x}} {% now 'Y' %}" in hostile


def test_the_tasks_own_boundary_and_acceptance_always_stay(fairway, task):
    text = context(fairway, "--must-not-touch", "@shop/ui", "--acceptance", "It is logged")

    assert section(text, "Must Not Touch") == "- `migrations/`\n- `@shop/ui`"
    assert section(text, "Acceptance") == "- 429 after five\n- It is logged"


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        ("--handoff-required=true", "true"),
        ("--handoff-required=false", "false"),
        ("--handoff-required", "true"),
    ],
)
def test_handoff_required(fairway, task, option, shown):
    assert ("handoff_required", shown) in header(context(fairway, option))


def test_current_state_has_the_latest_facts(fairway, clock, task):
    fairway("add", "--title", "Provision Redis")
    fairway("update", "T-1", "--dependencies", "T-2", "--review-domains", "reviewer")
    for summary, result in [("Started", "pass"), ("Half done", "fail")]:
        fairway("checkpoint", "record", "T-1", "--summary", summary)
        fairway("record", "evidence", "T-1", "--command-text", "make test", "--result", result)
    fairway("record", "review", "T-1", "--reviewer=reviewer", "--verdict=changes", "--reason=Slow")

    assert section(context(fairway), "Current State").splitlines()[:6] == [
        "- Task: Limit logins",
        "- Status: todo",
        "- Waits for: T-2",
        "- Checkpoint 7, active, 2026-03-02 09:00 UTC: Half done",
        "- Evidence 8, fail (reported): `make test`",
        "- Review 9 in reviewer, changes: Slow",
    ]


def test_long_notes_keep_their_start_and_end(fairway, task):
    fairway("update", "T-1", "--notes", "First. " + "x" * 100_000 + " Last.")

    state = section(context(fairway), "Current State")

    assert "First. " in state
    assert state.endswith(" Last.")
    assert "[… 84013 characters left out …] Read them with `fairway task-detail T-1`." in state


def test_rendering_changes_nothing_and_gives_the_same_text(fairway, clock, task):
    fairway("checkpoint", "record", "T-1", "--summary", "Started")
    first = context(fairway)
    clock.shift(timedelta(days=3))

    written = fairway.text("packet", "context", "T-1", "--output", "out/packet.md")

    assert written.out == "Wrote out/packet.md.\n"
    assert Path("out/packet.md").read_text() == first
    assert Event.objects.count() == 2


@pytest.mark.parametrize("in_git", [True, False])
def test_a_packet_only_narrows(fairway, task, request, in_git):
    for name in FILES:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    if in_git:
        request.getfixturevalue("repo")

    error = fairway.refused("packet", "context", "T-1", "--owned", "src/", "--record")
    text = context(fairway, "--owned", "src/auth/login.py", "--owned", "Redis")

    assert error["code"] == "packet_widens_scope"
    assert "target paths of T-1: src/pay.py." in error["message"]
    assert section(text, "Owned Files / Systems") == "- `src/auth/login.py`\n- `Redis`"


def test_a_new_file_outside_the_task_is_warned_of(fairway, task):
    outcome = fairway.text("packet", "context", "T-1", "--owned", "docs/new.md", "--record")
    assert "docs/new.md matches no file, and is outside the target paths" in outcome.err


@pytest.mark.slow
def test_only_a_recorded_boundary_is_checked(fairway, repo, task):
    repo.commit(FILES)
    repo.git("switch", "-c", "limits")
    fairway("claim", "T-1")
    repo.write({"src/auth/limits.py": "LIMIT = 5\n"})
    packet = ["packet", "context", "T-1", "--must-not-touch", "src/auth/limits.py"]

    assert "Nothing will check this packet's boundary" in fairway.text(*packet).err
    assert fairway("scope", "check", "T-1")["ok"]

    assert fairway(*packet, "--record")["recorded_id"] == RecordedPacket.objects.get().id
    assert fairway("scope", "check", "T-1", status=1)["violations"] == ["src/auth/limits.py"]
    assert fairway.text(*packet).err == ""
    assert "limits.py" in section(context(fairway), "Must Not Touch")

    fairway("record", "handoff", "T-1", "--to=builder", "--payload=Go on", "--lift-boundary")
    assert section(context(fairway), "Must Not Touch") == "- `migrations/`"


def test_commas_divide_a_packets_paths(fairway, task):
    fairway("packet", "context", "T-1", "--must-not-touch", "ci/,deploy/", "--record")
    assert RecordedPacket.objects.get().must_not_touch == ["ci/", "deploy/"]


def test_nothing_is_recorded_if_the_file_cannot_be_written(fairway, task):
    Path("taken").touch()
    error = fairway.refused("packet", "context", "T-1", "--record", "--output", "taken/packet.md")
    assert error["code"] == "unwritable_file"


def test_a_typed_credential_is_masked(fairway, task):
    token = "ghp_" + "a1" * 18
    _, out, err = fairway.text("packet", "context", "T-1", "--json", "--command", f"push {token}")

    assert token not in out + err
    assert "push [masked]" in out


def test_a_required_option_cannot_be_blank(fairway, task):
    options = [f"{flag}=x" for flag in [*BUGFIX, "--bug-summary", "--owning-layer"]]
    error = fairway.refused("packet", "bugfix", "T-1", *options, "--root-cause", " ")
    assert error["message"] == "The root cause cannot be empty."
