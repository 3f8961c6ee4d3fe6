import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from cli.mcp.loop import Add, fairway_add
from cli.mcp.tools import Call
from recipes.context.reading import TaskContext
from recipes.library.finding import recipes_and_files
from recipes.models.recipe import Recipe
from tasks.core.errors import Refusal
from tasks.models import Event, RecipeUse
from tasks.records.backlog import get_task
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tests.support.documents import HOSTILE, header, headings, section

PATH = Path(".fairway/recipes/release-prep.json")
EXTRACT = ["recipe", "extract", "--task", "T-1", "--name", "release-prep"]
RENDER = ["recipe", "render", "--task", "T-2", "--field", "version=v0.2.0", "--recipe"]
HIDDEN = "Zq8" * 12


@pytest.fixture
def done(fairway):
    fairway("add", "--title", "Prepare a release", "--target-paths=docs/", "--must-not-touch=src/")
    fairway("record", "evidence", "T-1", "--command-text", "make dist", "--result", "pass")
    fairway("record", "review", "T-1", "--reviewer", "reviewer", "--verdict", "approve")
    fairway("set-status", "T-1", "done")
    fairway("add", "--title", "Release again")


@pytest.fixture
def recipe(fairway, done):
    fairway(
        *EXTRACT,
        *["--input", "version={{version}}", "--forbidden-action", "do not publish release"],
        *["--closeout-rule", "record release verification evidence"],
    )


def edit(**changes):
    PATH.write_text(json.dumps(json.loads(PATH.read_text()) | changes))


def test_extract_writes_the_portable_file(recipe):
    assert json.loads(PATH.read_text()) == {
        "schema": "fairway.task-recipe.v1",
        "name": "release-prep",
        "title": "Prepare a release",
        "source_task_id": "T-1",
        "objective": "{{task_title}}\n\nDo it the way that worked for T-1: Prepare a release",
        "scope": ["docs/"],
        "inputs": ["version={{version}}"],
        "forbidden_actions": ["do not publish release", "Do not touch src/"],
        "validation_gates": ["make dist"],
        "expected_evidence": ["A pass of: make dist", "An approval in reviewer"],
        "closeout_rules": ["record release verification evidence"],
        "source_facts": ["evidence:2", "review:3"],
        "privacy": {
            "raw_prompts_included": False,
            "transcripts_included": False,
            "tool_bodies_included": False,
            "generated_content_included": False,
            "warnings": [],
        },
    }


def test_extract_needs_a_done_task_with_facts(fairway):
    fairway("add", "--title", "One")
    assert fairway.refused(*EXTRACT)["code"] == "task_not_done"
    fairway("set-status", "T-1", "cancelled")
    assert fairway.refused(*EXTRACT)["code"] == "task_not_done"
    fairway("set-status", "T-1", "done", "--reopen")
    assert fairway.refused(*EXTRACT)["code"] == "no_source_facts"
    assert not PATH.parent.exists()


def test_an_existing_name_needs_replace(fairway, recipe):
    assert fairway.refused(*EXTRACT[:-1], "Release-Prep")["code"] == "recipe_exists"

    fairway(*EXTRACT[:-1], "Release-Prep", "--replace", "--title", "Ship")

    [item] = fairway.items("recipe", "list")
    assert (item["name"], item["title"], item["standing"]) == ("release-prep", "Ship", "same")


@pytest.mark.parametrize("option", ["--output=.fairway/config.toml/x", f"--input=secret={HIDDEN}"])
def test_a_refused_extract_stores_nothing(fairway, done, option):
    assert HIDDEN not in str(fairway.refused(*EXTRACT, option))
    assert not Recipe.objects.exists()
    assert not PATH.exists()


def test_render_by_name_or_path_changes_nothing(fairway, recipe, repo, monkeypatch):
    before = Event.objects.count()
    text = fairway(*RENDER, "release-prep")["text"]
    repo.git("rm", "--cached", PATH)
    repo.git("commit", "-m", "Keep recipes out")
    monkeypatch.chdir(repo.worktree("next").path)

    assert fairway(*RENDER, PATH)["text"] == text
    assert section(text, "Inputs") == "- version=v0.2.0"
    assert Event.objects.count() == before


def test_fields_are_filled_in_one_pass(fairway, recipe):
    edit(objective="{{task_id}} {{ task_title }} {{a}} {{version}} ${{ matrix.os }} {{.Id}}")
    fairway("update", "T-2", "--title", "{{a}}")

    packet = fairway(*RENDER, PATH, "--field", r"a={{version}}=\1")

    assert packet["objective"] == r"T-2 {{a}} {{version}}=\1 v0.2.0 ${{ matrix.os }} {{.Id}}"


def test_missing_fields_are_all_named(fairway, recipe):
    edit(objective="{{b}} {{a}} {{b}}")
    error = fairway.refused(*RENDER, PATH)
    assert error["message"] == "Recipe release-prep needs a --field for: b, a."


def test_substitution_cannot_blow_up(fairway, recipe):
    edit(objective="{{a}}" * 2000)
    assert fairway.refused(*RENDER, PATH, "--field", "a=" + "x" * 2000)["code"] == "limit_exceeded"


def test_no_text_changes_the_structure(fairway, recipe):
    plain = fairway(*RENDER, PATH)["text"]
    edit(title=HOSTILE, objective=HOSTILE, scope=[HOSTILE], source_facts=[f"review:{HOSTILE}"])
    fairway("update", "T-2", "--title", HOSTILE, "--acceptance", HOSTILE)

    hostile = fairway(*RENDER, PATH, "--field", f"x={HOSTILE}")["text"]

    assert headings(hostile) == headings(plain)
    assert [name for name, _ in header(hostile)] == [name for name, _ in header(plain)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"schema": HIDDEN}, "`schema` is not fairway.task-recipe.v1"),
        ({"source_facts": []}, "no `source_facts`"),
        ({"source_facts": [""]}, "source_facts[0]: Expected"),
        ({"name": f"../{HIDDEN}"}, "name: Expected"),
        ({"scope": HIDDEN}, "scope: Expected `array`"),
        ({"privacy": {"transcripts_included": True}}, "a flag in `privacy`"),
        ({"privacy": {"warnings": [f"Transcript: {HIDDEN}"]}}, "privacy holds a marker"),
        ({"title": f"ghp_{HIDDEN}"}, "title holds a credential"),
        ({"title": "\ud800"}, "title holds a NUL or bytes"),
        ({HIDDEN: [{"deep": f"API_KEY={HIDDEN}"}]}, "an unknown key holds a marker"),
        ({"raw_prompt": HIDDEN}, "an unknown key holds a marker"),
        ({"extra": {"password": HIDDEN}}, "an unknown key holds a marker"),
        ({f"ghp_{HIDDEN}": 1}, "an unknown key holds a credential"),
    ],
    ids=range(13),
)
def test_every_read_fails_closed_and_quotes_nothing(fairway, recipe, changes, cause):
    edit(**{"objective": HIDDEN} | changes)

    errors = [fairway.refused(*RENDER, PATH), fairway.refused("recipe", "import", PATH)]
    listed = fairway.items("recipe", "list")

    assert [item["standing"] for item in listed] == ["library_only", "refused"]
    for message in [*(error["message"] for error in errors), listed[1]["refusal"]]:
        assert cause in message
    assert HIDDEN not in str([errors, listed, fairway.text("recipe", "list")])


@pytest.mark.parametrize("text", ["", "[]", '{"a": 1, "a": 2}', "[" * 100_000], ids=range(4))
def test_a_file_that_is_no_recipe_is_refused(fairway, workspace, text):
    Path("bad.json").write_text(text)
    assert fairway.refused("recipe", "import", "bad.json")["code"] == "invalid_recipe"


@pytest.mark.parametrize(
    "field",
    [f"a=ghp_{HIDDEN}", f"password={HIDDEN}", f"a=tool_body: {HIDDEN}", HIDDEN, "task_id=x"],
)
def test_a_bad_field_is_refused_and_never_printed(fairway, recipe, field):
    status, out, err = fairway.text(*RENDER, PATH, "--field", field)

    assert (status, out) == (1, "")
    assert "--field" in err
    assert HIDDEN not in err


def test_pieces_cannot_add_up_to_a_secret(fairway, recipe):
    edit(objective="ghp_{{a}}")
    error = fairway.refused(*RENDER, PATH, "--field", f"a={HIDDEN}")
    assert "filled in for T-2: objective holds a credential" in error["message"]


def test_ordinary_prose_is_not_refused(fairway, recipe):
    prose = "Send a Bearer token, keep the secret out of the transcript, and reset the password."
    edit(objective=f"{prose} See task-viewer-with-search-and-filters.")
    assert fairway(*RENDER, PATH)["objective"].startswith(prose)


def test_a_stored_recipe_fails_closed_too(fairway, recipe):
    Recipe.objects.update(title=f"secret={HIDDEN}")

    assert fairway.refused(*RENDER, "release-prep")["code"] == "private_content"
    assert HIDDEN not in str(recipes_and_files())


def test_import_brings_the_library_up_to_its_files(fairway, recipe):
    def standings():
        return {item["name"]: item["standing"] for item in fairway.items("recipe", "list")}

    shared = PATH.with_name("shared.json")
    shared.write_text(PATH.read_text().replace("release-prep", "hotfix").replace("T-1", "X-9"))
    edit(title="Ship")
    assert standings() == {"release-prep": "differs", "hotfix": "file_only"}
    fairway.refused("recipe", "import", PATH, "missing.json")

    imported = fairway.items("recipe", "import", PATH, shared)

    assert [item["outcome"] for item in imported] == ["updated", "added"]
    assert standings() == {"release-prep": "same", "hotfix": "same"}
    assert fairway.items("recipe", "import", PATH)[0]["outcome"] == "unchanged"
    assert [item.source_task_exists for item in recipes_and_files()] == [False, True]


def test_the_library_shows_metadata_in_two_queries(recipe, django_assert_num_queries):
    with django_assert_num_queries(2):
        [summary] = recipes_and_files()

    assert summary.source_fact_counts == {"evidence": 1, "review": 1}
    assert summary.command.endswith("--task '<task id>' --field 'version=<its value>'")
    assert "do not publish" not in str(summary)


def test_a_recipe_shows_the_narrower_paths_of_its_task(fairway, recipe):
    fairway("update", "T-2", "--target-paths", "docs/news.md")
    assert section(fairway(*RENDER, "release-prep")["text"], "Scope") == (
        "- `docs/`\n\nA recipe cannot widen a task, and T-2 owns only:\n\n- `docs/news.md`"
    )


ADD = ["add", "--recipe", "release-prep", "--field", "version=v0.2.0"]


def test_a_task_keeps_its_recipe_when_that_is_edited_or_deleted(fairway, recipe):
    edit(objective="Release {{version}}\n\nTag it as {{task_id}}.")
    fairway("recipe", "import", PATH)
    task = fairway(*ADD)
    before = fairway("packet", "context", task["id"])["text"]

    edit(forbidden_actions=[])
    fairway("recipe", "import", PATH)
    PATH.unlink()

    assert (task["title"], task["target_paths"], task["checks"]) == ("Release v0.2.0", [], [])
    assert fairway("packet", "context", task["id"])["text"] == before
    assert "Tag it as T-3.\n\nInputs:\n\n- version=v0.2.0" in section(before, "Goal")
    assert "As an example, and no boundary, T-1 had these files: `docs/`" in before
    assert "Forbidden: do not publish release" in section(before, "Must Not Touch")


def test_a_task_from_a_recipe_never_gets_the_old_tasks_title(fairway, recipe):
    assert fairway(*ADD)["title"] == "release-prep: version=v0.2.0"
    assert fairway(*ADD, "--title", "Ship it")["title"] == "Ship it"


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (ADD[:3], "missing_fields"),
        ([*ADD[:4], "version=<its value>"], "placeholder"),
        ([*ADD[:4], f"version=api_key={HIDDEN}"], "private_content"),
        ([*ADD, "--depends-on", "T-9"], "task_not_found"),
        (["add", "--recipe", "unknown"], "recipe_not_found"),
    ],
)
def test_a_refused_recipe_adds_no_task(fairway, recipe, words, code):
    events = Event.objects.count()

    assert fairway.refused(*words)["code"] == code
    assert Event.objects.count() == events


def test_a_part_that_is_split_off_follows_the_recipe_but_not_its_objective(fairway, recipe):
    whole = fairway(*ADD)["id"]
    part = fairway("add", "--split-from", whole, "--title", "Half")["id"]

    source, half = (TaskContext(get_task(task_id)) for task_id in (whole, part))

    assert (half.recipe.name, half.objective) == ("release-prep", "")
    assert half.rules == source.rules != []


def test_the_mcp_tool_takes_a_recipes_name_and_no_path(recipe):
    def add(recipe):
        return fairway_add.run(
            Call(Actor(), ExitStack()), Add(recipe=recipe, fields=("version=2",))
        )

    assert json.loads(add("release-prep"))["title"] == "release-prep: version=2"
    with pytest.raises(Refusal, match="recipe name"):
        add(str(PATH))


def test_a_tasks_own_copy_of_a_recipe_fails_closed_too(fairway, recipe):
    body = json.loads(PATH.read_text()) | {"privacy": {"transcripts_included": True}}
    with write(Actor()) as writer:
        writer.append(RecipeUse(task_id="T-2", name="release-prep", body=body))

    text = fairway("packet", "context", "T-2")["text"]

    assert "Its recipe is refused: a flag in `privacy`" in section(text, "Goal")
    assert "do not publish" not in text
