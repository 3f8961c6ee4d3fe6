"""Finding the assertions that a change took out of its tests, which no report shows."""

import re
from collections import Counter

from tasks.git.diffs import Span, changed_files, hunks_of

_ASSERTION = re.compile(
    r"\bassert(?:\b|[A-Z_])|\bexpect\s*\(|\bpytest\.raises\(|\brequire\.[A-Z]|\bt\.(?:Error|Fatal)"
)
_ASSERTS_NOTHING = re.compile(r"\s*(?:#|//|/\*|\*|(?:import|from|use)\b)|.*\brequire\(")


def lost_assertions(span: Span, tests: list[str]) -> list[str]:
    """Return the `tests` that lost a line which asserts. To move or indent one is no loss."""
    files = [file for file in changed_files(span) if file.has_text and {*file.paths} & {*tests}]
    if not any(file.removed for file in files):
        return []
    lines = [
        (line.mark, "".join(line.text.split()), file.path)
        for file in files
        for hunk in hunks_of(span, file, context=0)
        for line in hunk.lines
        if _ASSERTION.search(line.text) and not _ASSERTS_NOTHING.match(line.text)
    ]
    lost = Counter(text for mark, text, _ in lines if mark == "-")
    lost -= Counter(text for mark, text, _ in lines if mark == "+")
    return sorted({path for mark, text, path in lines if mark == "-" and text in lost})
