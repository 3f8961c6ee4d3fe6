import pytest

from tests.support.documents import header, section

CATALOG = """\
version: 1
packs:
  - id: login
    title: Signing in
    owner: security
    target_environments: [staging, production]
    blocking: {staging: false, production: true}
    required_seed_data: [A locked account]
    lowest_reliable_layer: API
    required_proof:
      - The sixth wrong attempt gets 429
    artifact_requirements: [The request log]
    current_automation: tests/test_login.py
    gaps:
  - {id: checkout, title: Paying, owner: builder, blocking: true, required_proof: [A card pays]}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.fixture
def catalog(workspace):
    path = workspace.home / "regression-packs.yaml"
    path.write_text(CATALOG)
    return path


def test_list_and_show(fairway, catalog):
    login, checkout = fairway.items("regression-pack", "list")

    assert login == {
        "id": "login",
        "title": "Signing in",
        "owner": "security",
        "target_environments": ["staging", "production"],
        "blocking": {"staging": False, "production": True},
        "required_seed_data": ["A locked account"],
        "lowest_reliable_layer": "API",
        "required_proof": ["The sixth wrong attempt gets 429"],
        "artifact_requirements": ["The request log"],
        "current_automation": ["tests/test_login.py"],
        "gaps": [],
    }
    assert checkout["blocking"] is True
    shown = fairway.text("regression-pack", "show", "LOGIN").out
    assert "- Blocks a release: in production" in shown
    assert fairway("regression-pack", "validate")["warnings"] == []


def test_a_catalog_as_people_type_it(fairway, workspace):
    path = workspace.root / "packs.yml"
    text = "\ufeffPacks:\r\n- ID: 007\r\n  Required-Proof: [no, 404]\r\n  Blocking: Yes\r\n  gap: x"
    path.write_text(text)

    [pack] = fairway.items("regression-pack", "list", "--catalog", path)

    assert (pack["id"], pack["required_proof"], pack["blocking"]) == ("007", ["no", "404"], True)
    assert fairway("regression-pack", "validate", "--catalog", path)["warnings"] == [
        "007: it has no `title`.",
        "007: it has no `owner`.",
        "007: `gap` is not a known key.",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a catalog has a `version` and a list of `packs`"),
        ("packs:\n- id: a\n\tx", "line 3"),
        ("packs: [login]", "pack 1: a pack is a map"),
        ("packs: [{id: a}]", "a has no `required_proof`"),
        ("packs: [{id: a, required_proof: [' ']}]", "a has no `required_proof`"),
        ("packs: [{id: a, required_proof: x, blocking: maybe}]", "pack 1: blocking: Expected"),
        ("packs: [{id: a, required_proof: x}, {id: A, required_proof: y}]", "2 packs have the id"),
        ("packs: [{id: a, id: b}]", "write each key of this map out once"),
        ("packs: " + "[" * 600, "recursion"),
        (BOMB, "once its aliases are written out"),
    ],
    ids=range(10),
)
def test_a_bad_catalog_names_its_cause(fairway, catalog, text, cause):
    catalog.write_text(text)

    assert cause in fairway("regression-pack", "validate", status=1)["errors"][0]


def test_a_workspace_needs_no_catalog_but_one_that_is_named_must_exist(fairway):
    assert fairway.text("regression-pack", "list").out == (
        "No packs. They go in .fairway/regression-packs.yaml.\n"
    )
    assert fairway.refused("regression-pack", "show", "a")["code"] == "regression_pack_not_found"
    assert "a.yml" in fairway.refused("regression-pack", "list", "--catalog", "a.yml")["message"]


@pytest.fixture
def started(fairway, configure):
    """T-1, which needs nothing else to be merged."""
    configure('[gates]\nreview = "none"\nchecks = "none"\ngit = false')
    fairway("add", "--title", "Limit logins")
    fairway("claim", "T-1")


def test_the_suggested_proof_is_an_observed_run(fairway, started, catalog):
    text = fairway("packet", "context", "T-1", "--regression-pack", "login", "--record")["text"]
    checks = fairway("merge-ready", "T-1", status=1)["checks"]
    [command] = [check["command"] for check in checks if not check["ok"]]

    assert command == "fairway run T-1 --regression-pack login -- '<your command>'"
    assert command in section(text, "Workflow Regression Pack")
    fairway(*command.partition(" -- ")[0].split()[1:], "--", "true")
    assert fairway("merge-ready", "T-1")["ready"]


@pytest.mark.parametrize(
    "flag", ["--workflow-regression-pack", "--workflow-pack", "--regression-pack"]
)
def test_a_packet_includes_the_required_proof(fairway, started, catalog, flag):

    _, text, err = fairway.text("packet", "context", "T-1", flag, "Login")

    assert ("workflow_regression_pack", "login") in header(text)
    assert "- The sixth wrong attempt gets 429" in section(text, "Workflow Regression Pack")
    assert "Nothing will check this packet's regression pack" in err
    assert fairway("merge-ready", "T-1")["ready"]
    unknown = fairway.refused("packet", "context", "T-1", flag, "refunds")
    assert unknown["code"] == "regression_pack_not_found"


def test_merge_ready_needs_a_pass_or_a_reason(fairway, started, catalog):
    def after(*evidence, status):
        fairway("record", "evidence", "T-1", "--command-text", "make e2e", *evidence)
        checks = fairway("merge-ready", "T-1", status=status)["checks"]
        return next(check["detail"] for check in checks if check["name"] == "regression_pack")

    fairway("packet", "context", "T-1", "--regression-pack", "login", "--record")
    pack = ["--regression-pack", "LOGIN"]

    assert after("--result=pass", status=1) == "login has no evidence"
    assert "latest result is skipped" in after(*pack, "--result=skipped", status=1)
    assert "gives no reason" in after(*pack, "--result=blocked", status=1)
    blocked = after(*pack, "--result=blocked", "--notes=Staging is down", status=0)
    assert "release-blocking: Staging is down" in blocked
    assert after(*pack, "--result=pass", status=0) == "login passed (evidence 11)"


def test_a_later_packet_keeps_the_recorded_packs(fairway, started, catalog):
    for pack in ("login", "checkout"):
        fairway("packet", "context", "T-1", "--regression-pack", pack, "--record")
    catalog.unlink()

    packs = fairway("packet", "context", "T-1")["regression_packs"]

    assert [pack["id"] for pack in packs] == ["checkout", "login"]
    checks = fairway("merge-ready", "T-1", status=1)["checks"]
    unmet = [check["detail"] for check in checks if not check["ok"]]
    assert unmet == ["login has no evidence", "checkout has no evidence"]
