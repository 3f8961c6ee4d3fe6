"""A changed file's lines, masked and cut to what a page can hold."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize

from tasks.core.git_process import LARGEST_FILE
from tasks.core.privacy import mask_lines
from tasks.git.diffs import MOST_CHANGED_LINES, FileDiff, Line, Span, hunks_of, sizes_of

CONTEXT = 3
LINE_LENGTH = 1000
# In bytes. Of a larger file only the changed parts are read.
WHOLE_FILE = 300_000

_ALL = 1_000_000_000


class Source(NamedTuple):
    lines: list[Line]
    left_out: list[str]  # in sentences


def source_of(span: Span, file: FileDiff) -> Source:
    if not (file.has_text or file.is_large):
        return Source([], [])
    if file.size > MOST_CHANGED_LINES or (size := sizes_of(span, [file])[file]) > LARGEST_FILE:
        return Source([], ["It is too large to show."])
    is_whole = size <= WHOLE_FILE
    hunks = hunks_of(span, file, context=_ALL if is_whole else CONTEXT)
    lines = [line for hunk in hunks for line in hunk.lines]
    # A carriage return is worth showing only where lines differ in it.
    ending = "\r" if all(line.text.endswith("\r") or line.unended for line in lines) else ""
    # The cut comes after the mask, so that it cannot hide what a credential is.
    raw = [line.text.removesuffix(ending)[: 5 * LINE_LENGTH] for line in lines]
    masked = mask_lines(raw)
    changed = [pair for line, *pair in zip(lines, raw, masked, strict=True) if line.mark != " "]
    hidden = sum(before != after or len(before) > LINE_LENGTH for before, after in changed)
    reasons = {
        f"Part of {hidden:,} changed line{pluralize(hidden)} is hidden.": hidden,
        "Credentials are masked.": masked != raw,
        f"Lines are cut after {LINE_LENGTH:,} characters.": max(map(len, raw)) > LINE_LENGTH,
        "Bytes that are not UTF-8 all look alike here.": any(
            "\ufffd" in text for text, _ in changed
        ),
        "The file is large, so the lines around its changes cannot be expanded.": not is_whole,
    }
    cut = (text if len(text) <= LINE_LENGTH else f"{text[:LINE_LENGTH]} [cut]" for text in masked)
    return Source(
        [line._replace(text=text) for line, text in zip(lines, cut, strict=True)],
        [reason for reason, holds in reasons.items() if holds],
    )
