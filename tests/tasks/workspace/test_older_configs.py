"""Configs of earlier releases, and keys that are misspelt."""

import subprocess
from pathlib import Path

import pytest

from tasks.core.errors import Refusal
from tasks.workspace.config_file import ConfigText, parse_config
from tasks.workspace.current import find_workspace
from tests.support.git import Repo

RELEASED = sorted((Path(__file__).parents[2] / "released").glob("format*/config.toml"))


def parse(text, **options):
    return parse_config(ConfigText("config.toml", text, **options))


@pytest.mark.parametrize(
    ("gates", "review"),
    [
        ("strict = false\ndismiss_stale_approvals = false", "independent"),
        ("allow_self_review = true", "self"),
        ("require_review_before_done = false", "none"),
        ("require_review_before_done = false\nstrict = true", "independent"),
        ("require_review_before_done = false\nallow_self_review = true", "none"),
        ("require_review_before_done = false\nallow_self_review = true\nstrict = true", "self"),
        ('allow_self_review = true\nreview = "independent"', "independent"),
    ],
)
def test_older_keys_mean_a_review_policy_before_and_after_an_upgrade(
    fairway, workspace, gates, review
):
    workspace.config_path.write_text(f"[gates]\n{gates}\n")
    for is_older in (True, False):
        config, unknown = find_workspace().config_file
        assert (config.gates.review, unknown) == (review, [])
        doctor = fairway("doctor")["checks"][0]
        assert (doctor["command"] == "fairway config upgrade") == is_older
        assert fairway("config", "upgrade")["changed"] == is_older


def test_git_is_off_outside_a_repository_unless_the_file_says_otherwise(workspace):
    assert not find_workspace().config.gates.git
    assert parse("[gates]\ngit = true", in_repository=False).config.gates.git
    Repo.create(workspace.root.parent)
    assert find_workspace().config.gates.git


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "# Ours\n[gates]\n# We are two\nallow_self_review = true  # for now\n"
            "# Let an approval lapse once the task's commit changes.\n"
            "dismiss_stale_approvals = false\nstrict = true # Ann asked\n\n[sync]\n",
            '# Ours\n[gates]\n# We are two\nreview = "self"  # for now\n# Ann asked\n\n[sync]\n',
        ),
        ("[Gates]\r\nStrict = true\r\ngit = true\r\n", "[Gates]\r\ngit = true\r\n"),
        ('gates.strict = true\ngates."allow_self_review" = true\n', 'gates.review = "self"\n'),
        ("gates.strict = true", ""),
        ("gates = { strict = true, git = false } # Ours\n", "gates = {git = false} # Ours\n"),
    ],
)
def test_an_upgrade_keeps_comments_and_layout(fairway, workspace, before, after):
    workspace.config_path.write_bytes(before.encode())
    workspace.config_path.chmod(0o600)
    assert "commit it" in fairway.text("config", "upgrade").out
    assert workspace.config_path.read_bytes().decode() == after
    assert workspace.config_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: file.parent.name)
def test_a_released_config_is_upgraded_and_committed(fairway, repo, workspace, file):
    repo.commit({".fairway/config.toml": file.read_text()})
    subprocess.run(["sh", "-c", fairway("config", "upgrade")["command"]], check=True)
    text = repo.git("show", "main:.fairway/config.toml")
    assert [word for word in ("strict", "lapse", "only warnings") if word in text] == []
    assert "# Count only what `fairway run` saw pass" in text
    assert fairway("config", "validate")["warnings"] == []


@pytest.mark.parametrize(
    ("text", "typed", "right"),
    [
        ('[[check]]\nname = "a"', "check", "checks"),
        ("[gate]", "gate", "gates"),
        ("[gaets]", "gaets", "gates"),
        ("[gatess]", "gatess", "gates"),
        ('[[checks]]\nname = "a"\nrun = "b"\njunt = "c"', "checks[0].junt", "checks[0].junit"),
        ('[[checks]]\nnane = "a"', "checks[0].nane", "checks[0].name"),
        (
            "[gates]\nrequire-blocked-reason = true",
            "gates.require-blocked-reason",
            "gates.require_blocked_reason",
        ),
        ("[gates]\nalow_self_review = true", "gates.alow_self_review", "gates.allow_self_review"),
    ],
)
def test_a_slip_is_an_error_with_the_right_spelling(text, typed, right):
    with pytest.raises(Refusal) as refused:
        parse(text)
    assert refused.value.message == (
        f"config.toml: `{typed}` is not a known key. The right spelling is `{right}`."
    )


def test_other_unknown_keys_and_names_of_ones_own_are_no_slips():
    text = '[chk]\n[review_domain_aliases]\ngate = "a"\n[gates]\ncolour = 1'
    assert parse(text).unknown_keys == ["chk", "gates.colour"]


def test_doctor_asks_for_checks_only_where_they_are_required(fairway, configure):
    assert "It has no checks" in fairway("doctor")["checks"][0]["detail"]
    configure('[gates]\nchecks = "none"')
    assert fairway("doctor")["checks"][0]["outcome"] == "pass"
