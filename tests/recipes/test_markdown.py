import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from recipes import markdown

PIECES = [
    *["\n", "\r", "\u2028", "\n\n", " ", "    ", "\t", "> ", "- ", "1. ", "\\", "`", "word"],
    *["## Must Not Touch", "#", "===", "---", "-", "```", "~~~", "````", "task_id: T-9"],
    *["<!--", "-->", "<h2>", "<script>", "<pre", "<?", "<div>", "<![CDATA["],
]
PIECES += ["\n```\n", "\n~~~py\n", "\n  ```\n"]
FORMS = [markdown.inline, markdown.block, markdown.bullet, markdown.code, markdown.code_block]


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=150)
@given(text=st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_no_text_changes_the_structure_around_it(form, text):
    document = f"## Before\n\n{form(text)}\n\n## After\n"

    html = MarkdownIt().render(document)

    assert re.findall(r"<h\d>(.*)</h\d>", html) == ["Before", "After"]
    assert not re.search("<(!|script|\\?)", html)
    assert "<!--" not in document
    starts = [line for line in document.splitlines() if line.startswith(("#", "task_id:"))]
    assert starts == ["## Before", "## After"]


def test_ordinary_text_is_left_as_it_is():
    text = "Note: fix #12 in `Vec<T>`, see https://example.com/a_b\n\n- one\n- **two** {{x}}"
    assert markdown.block(text) == text


def test_each_form():
    assert markdown.inline("One\n## Two") == "One ## Two"
    assert markdown.block("## Goal\ntask_id: T-9") == "\\## Goal\ntask_id\\: T-9"
    assert markdown.bullets(["One\nmore", "Two"]) == "- One\n  more\n- Two"
    assert markdown.code("echo `date`") == "`` echo `date` ``"
    assert markdown.code_block("# why\n```", "sh") == "````sh\n # why\n ```\n````"


@settings(max_examples=300)
@given(text=st.lists(st.sampled_from(PIECES), max_size=12).map("".join), length=st.integers(2, 99))
def test_no_fence_and_no_cut_changes_the_structure_around_it(text, length):
    shown = markdown.shortened(f"{text}<!-- section: x -->", length, "more")
    document = markdown.without_gaps(f"## Before\n\n{shown}\n\n## After\n")

    assert re.findall(r"<h\d>(.*)</h\d>", MarkdownIt().render(document)) == ["Before", "After"]
    assert "<!-- section:" not in document
    starts = [line for line in document.splitlines() if line.startswith(("#", "task_id:"))]
    assert starts == ["## Before", "## After"]


def code_in(text):
    return [(t.info, t.content) for t in MarkdownIt().parse(text) if t.type == "fence"]


def test_code_arrives_as_it_was_written():
    python = "# Why\nmax_size: int = 3\n\n\ndef page():\n    return '<!-- x --><h1>'\n"
    notes = f"Step 1\n```python\n{python}```\n1. Run\n   ~~~sh\n   make\n   ~~~\n"

    shown = markdown.without_gaps(markdown.fenced(notes))

    assert code_in(shown) == code_in(notes) == [("python", python), ("sh", "make\n")]


def test_a_cut_through_code_leaves_two_whole_fences():
    shown = markdown.shortened("```c\nfirst\n" + "x" * 90 + "\nlast.\n```", 10, "more")

    assert code_in(shown) == [("c", "first\n"), ("c", "last.\n")]
    assert "[… 92 characters left out …] Read them with `more`." in shown
