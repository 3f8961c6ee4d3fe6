"""What goes into a stack and what is cut from it, on packs that are built here."""

import re
from datetime import UTC, datetime
from functools import partial

import pytest

from cli.hooks.events import CONTEXT_LIMIT, shown_length
from cli.setup.documents import with_section
from recipes.context.packs.draft import fit
from recipes.context.stack.client_files import guides_for_a_step, loaded_by
from recipes.context.stack.fitting import Limit, Opening, stack_parts
from recipes.markdown import code_block
from recipes.models.packs import Level, Pack, PackVersion

SUBMIT = "When it is done, commit, and run:\nfairway submit T-1"


def pack(type_, name="a", **texts):
    sections = {section.replace("_", "-"): text for section, text in texts.items()}
    levels = {level: fit(sections, level, dict.fromkeys(sections, "`more`")) for level in Level}
    made = datetime(2026, 3, 2, tzinfo=UTC)
    return PackVersion(
        pack=Pack(type=type_, name=name), version=1, sections=levels, created_at=made
    )


def lines(words, count):
    return "\n".join(f"{words} {number}" for number in range(count))


def documents(**texts):
    return "\n\n".join(f"From `{name}.md`:\n\n{code_block(text)}" for name, text in texts.items())


def stack(packs, brief="", loaded=(), client=None):
    limit = client and Limit(CONTEXT_LIMIT, partial(shown_length, client))
    opening = Opening(brief, "T-1", "fairway packet context T-1")
    return "".join(stack_parts(opening, "The packs below.\n", packs, Level.STANDARD, loaded, limit))


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize("word", ["word", "слово", "🙂🙂"])
@pytest.mark.parametrize("notes", [1, 400, 4000])
def test_however_long_all_is_some_of_every_pack_fits(client, word, notes):
    name, long = "n" * 64, lines(word, 2000)
    rest = dict.fromkeys(("criteria", "touched_files", "diff_summary", "next_steps"), long)
    packs = [
        pack("lane", name, intent=f"The lane\n{long}", **rest),
        pack("feature", name, intent=f"The issue\n{long}", criteria=long, comments=long),
        pack("feature", name, intent=f"The parent\n{long}", criteria=long, lanes=long),
        pack("project", intent="The project", architecture=documents(README=long)),
        pack("conflict", name, intent="A clash", conflicts=f"Ours\n{long}", resolution="Merge"),
    ]
    brief = f"# T-1\n\n{lines(f'Note {word}', notes)}\n\n## Rules\n\n- Use UTC\n\n{SUBMIT}"
    text = stack(packs, brief, client=client)
    assert 8_500 < shown_length(client, text) <= CONTEXT_LIMIT
    kept = ("# T-1", "Use UTC", SUBMIT, "The lane", "The issue", "The parent", "The project")
    assert [words for words in (*kept, "A clash", "Ours", "Merge") if words not in text] == []
    assert (text.count("<!-- section:"), text.count("```") % 2) == (16, 0)


def test_documents_are_cut_before_the_brief_and_the_other_packs():
    hunks, brief = lines("Hunk", 250), f"{lines('Note', 400)}\n\n{SUBMIT}"
    project = pack("project", "project", intent="Shop", architecture=lines("Readme", 800))
    text = stack([project, pack("conflict", intent="A", conflicts=hunks)], brief, client="claude")
    assert (text.startswith(brief), hunks in text) == (True, True)
    assert re.findall(r"of (\d+) lines left out. See `(.*)`", text) == [
        ("800", "fairway pack show project project")
    ]


def test_a_stack_that_fits_is_whole():
    packs = [pack("lane", intent=lines("Goal", 600), criteria="- It adds up")]
    assert stack(packs, SUBMIT, client="codex") == stack(packs, SUBMIT)


def test_a_loaded_document_leaves_its_room_to_the_others():
    agents, rules = f"# Agents\n\n```sh\nmake\n```\n{lines('Agents', 1500)}", lines("Rule", 200)
    project = pack("project", intent="Shop", conventions=documents(AGENTS=agents, STYLE=rules))
    assert "Rule 0" not in stack([project], loaded=[f"Another branch's\n{agents}"])
    text = stack([project], loaded=[f"{agents}\n"])
    assert ("Agents" in text, rules in text) == (False, True)
    assert "Your client has loaded `AGENTS.md`." in text


def test_what_the_brief_says_is_not_said_again():
    notes = f"{lines('Note', 20)}\n\n```\nfirst\n\nsecond\n```"
    text = stack(
        [pack("lane", intent=f"Lane a\n\n{notes}", criteria="- Short")], f"{notes}\n- Short"
    )
    assert text.endswith(
        "Lane a\n\n[As in the brief above.]\n\n<!-- section: criteria -->\n- Short\n"
    )


IMPORTS = (
    """See @a.md and @b.md#part, but not @dot.md. Nor `x @span.md y`, me@mail.md or @../out.md

```
@fence.md
```

    @indented.md

<!-- @comment.md --> @CLAUDE.md @"""
    + "long" * 100
)
NAMES = "a b dot span mail fence indented comment ../out AGENTS"


@pytest.mark.parametrize(
    ("client", "files", "expected"),
    [
        ("claude", {"CLAUDE.md": IMPORTS}, [IMPORTS, "a", "b"]),
        ("claude", {}, ["AGENTS"]),
        ("claude", {".claude/CLAUDE.md": "@../a.md"}, ["@../a.md", "a"]),
        (
            "claude",
            {"CLAUDE.md": "@1", **{str(number): f"@{number + 1}" for number in range(1, 7)}},
            ["@1", "@2", "@3", "@4", "@5"],
        ),
        ("codex", {"CLAUDE.md": "Claude", "AGENTS.md": "@a.md"}, ["@a.md"]),
        ("codex", {"AGENTS.override.md": "x" * 40_000}, ["x" * 32_768]),
        ("./my-agent", {"CLAUDE.md": "Claude"}, []),
    ],
    ids=["imports", "no file", "folder", "depth", "codex", "override", "another"],
)
def test_what_each_client_loads(tmp_path, client, files, expected):
    (root := tmp_path / "tree").joinpath(".claude").mkdir(parents=True)
    for name, text in ({f"{name}.md": name for name in NAMES.split()} | files).items():
        (root / name).write_text(text)
    assert loaded_by(client, root) == expected


def test_a_step_is_not_given_the_guide_to_the_loop():
    def given(**texts):
        project = pack("project", intent="Shop", conventions=documents(**texts))
        opening = Opening("", is_a_step=True)
        return "".join(stack_parts(opening, "", [project], Level.STANDARD, [], None))

    guide = with_section("", "Run `fairway next`.")
    assert given(AGENTS=guide).endswith("conventions -->\nNone.\n")
    text = given(AGENTS=f"Use ruff.\n\n{guide}\nBe brief.", CLAUDE=guide)
    assert [words in text for words in ("ruff", "brief", "next", "CLAUDE")] == [1, 1, 0, 0]


def test_a_step_is_sent_only_to_the_projects_own_instructions(tmp_path):
    (tmp_path / "AGENTS.md").write_text(with_section("", "Run `fairway next`."))
    (tmp_path / "CLAUDE.md").write_text(with_section("Use ruff.", "Run `fairway next`."))
    assert guides_for_a_step(tmp_path) == ["CLAUDE.md"]
