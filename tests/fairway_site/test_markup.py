import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fairway_site.dashboard.markup import markdown, pack_lines
from fairway_site.dashboard.tags import whole_ids


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**a** `<b>`", "<p><strong>a</strong> <code>&lt;b&gt;</code></p>"),
        ("<script>a()</script>", "<p>&lt;script&gt;a()&lt;/script&gt;</p>"),
        ("[a](JavaScript:a())", "<p>[a](JavaScript:a())</p>"),
        ("[a](//example.com)", "<p>[a](//example.com)</p>"),
        ("# Verdict", "<h3>Verdict</h3>"),
        (
            "![a](https://example.com/a.png)",
            '<p>!<a href="https://example.com/a.png" rel="noopener noreferrer nofollow">a</a></p>',
        ),
    ],
)
def test_markdown_is_rendered_and_markup_stays_text(text, html):
    assert markdown(text) == f'<div class="prose">{html}\n</div>'


@pytest.mark.parametrize(
    "text", ["a" * 20_001, "[" * 301, "|a" * 40 + "\n" + "|-" * 40], ids=["long", "odd", "wide"]
)
def test_text_that_would_be_slow_is_shown_plain(text):
    assert markdown(text) == f'<div class="text">{text}</div>'


PIECES = [
    "<img src=x>",
    "![a](",
    "[a](",
    "data:a",
    "https://a",
    ")",
    '"',
    "\n",
    "|a|\n|:-|\n",
    "```",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("![a](https://a<img src=x>)")  # The cleaner takes away an address that it cannot read.
def test_no_text_makes_a_tag_that_loads_or_runs(text):
    harmless = r'</?(?!img)\w+( class="\w+"|( href="(https:[^"]*)?")? rel="[^"]*")?>'
    for tag in re.findall("<[^>]*>", markdown(text) + pack_lines(text)):
        assert re.fullmatch(harmless, tag)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (
            "Steps:\n- a\n  - b\n- c",
            "<p>Steps:</p><ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>",
        ),
        ("1) a\n   * b\n2) c", "<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>"),
        ("3. a\n- b", '<ol start="3"><li>a</li></ol><ul><li>b</li></ul>'),
        ("In\n2024. Then", "<p>In<br>2024. Then</p>"),
        (
            "1. a\n   ```sh\n   b <c>\n   ```\n2. d",
            "<ol><li><p>a</p><pre><code>b &lt;c&gt;</code></pre></li><li><p>d</p></li></ol>",
        ),
        (
            "- a\n  - b\n\n    c\n  - d\n- e",
            "<ul><li><p>a</p><ul><li><p>b</p><p>c</p></li><li><p>d</p></li></ul></li><li><p>e</p></li></ul>",
        ),
        ("```py title=a\n- b\n```", "<pre><code>- b</code></pre>"),
        (
            "See:\n| a |\n|--|\n| `b\\|c` |",
            "<p>See:</p><table><thead><tr><th>a</th></tr></thead>"
            "<tbody><tr><td><code>b|c</code></td></tr></tbody></table>",
        ),
        ("> Do:\n> - a", "<blockquote><p>Do:</p><ul><li>a</li></ul></blockquote>"),
        ("#12 is ~~a~~ in ~/b_c_d", "<p>#12 is <del>a</del> in ~/b_c_d</p>"),
        ("<div>\n<!-- a -->", "<p>&lt;div&gt;<br>&lt;!-- a --&gt;</p>"),
    ],
)
def test_lists_tables_and_fences_are_read_as_agents_write_them(text, shape):
    assert re.sub('\n| dir="auto"', "", markdown(text)) == f'<div class="prose">{shape}</div>'


@pytest.mark.parametrize(
    "text",
    [
        "src/** and tests/**, never billing/**.",
        "**/*.py and **/tests/** or *.md, *.txt and src/*/a/*",
        "test_* and fix-*, a.* and b.*, *.min.*",
        "2*3*4, count(*) and count(*), f(*args, **kwargs) and g(*args, **kwargs)",
        "__init__.py and __main__",
    ],
)
def test_the_marks_of_globs_and_code_are_kept(text):
    assert markdown(text) == f'<div class="prose"><p>{text}</p>\n</div>'


def test_emphasis_still_works_around_a_glob():
    text = "**Only src/**/*.py here**, **src/**, **.env** and *it is done.*"
    assert markdown(text) == (
        '<div class="prose"><p><strong>Only src/**/*.py here</strong>, <strong>src/</strong>, '
        "<strong>.env</strong> and <em>it is done.</em></p>\n</div>"
    )


def test_ids_are_kept_whole_and_the_rest_stays_text():
    assert whole_ids("<b> T-1,PAY-20 src/T-3") == (
        '&lt;b&gt; <bdi class="whole">T-1,</bdi><bdi class="whole">PAY-20</bdi> src/T-3'
    )
