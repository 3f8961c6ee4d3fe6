"""Stored Markdown as HTML that can run nothing, load nothing and pass for no part of the page."""

import re
from functools import lru_cache

import nh3
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from markdown import Markdown

from fairway_site.dashboard.agent_markdown import AgentMarkdown

LONGEST = 20_000
# Parsing slows with each of these marks. No text that a person would read holds so many.
MOST = {"[": 300, "](": 100, "*": 1000, "_": 2000, "|": 1000, "\n": 600}
MOST_COLUMNS = 30
SCHEMES = {"http", "https", "mailto"}


_EXTENSIONS = ["nl2br", "sane_lists", "tables"]
_EXTENSIONS += [
    f"pymdownx.{name}" for name in ("betterem", "highlight", "saneheaders", "superfences", "tilde")
]
_SETTINGS = {
    "pymdownx.highlight": {"use_pygments": False},
    "pymdownx.superfences": {"relaxed_headers": True},
    "pymdownx.tilde": {"subscript": False},
}
_cleaner = nh3.Cleaner(
    url_schemes=SCHEMES,
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={tag: {"dir": "auto"} for tag in ("ul", "ol", "blockquote")},
)


def markdown(text: str) -> SafeString:
    if len(text) > LONGEST or _is_odd(text):
        return format_html('<div class="text">{}</div>', text)
    return _rendered(text)


def pack_lines(text: str) -> SafeString:
    """A pack exactly as an agent gets it, with its markers faint and its headings bold."""
    html = re.sub("(?m)^&lt;!-- .*", r'<span class="muted">\g<0></span>', escape(text))
    return SafeString(re.sub("(?m)^#+ .*", r"<b>\g<0></b>", html))


def _is_odd(text: str) -> bool:
    return any(text.count(mark) > most for mark, most in MOST.items()) or any(
        line.count("|") > MOST_COLUMNS for line in text.splitlines()
    )


@lru_cache(maxsize=64)
def _rendered(text: str) -> SafeString:
    # A parser holds the text that it is reading, so threads cannot share one.
    parser = Markdown(
        extensions=[*_EXTENSIONS, AgentMarkdown(SCHEMES)], extension_configs=_SETTINGS
    )
    # The page's own headings are of the first two levels.
    html = re.sub("<(/?)h[12]>", r"<\1h3>", _cleaner.clean(parser.convert(text)))
    html = re.sub("<td>.*", lambda cell: cell[0].replace("\\|", "|"), html)  # also in its code
    # A table of several columns may scroll, and the keyboard must be able to reach it.
    html = re.sub(r"<table>(?=\n<thead>\n<tr>\n.*\n<th)", '<table tabindex="0">', html)
    return SafeString(f'<div class="prose">{html}\n</div>')
