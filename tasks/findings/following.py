"""Following a finding to where its line is in a later commit."""

from contextlib import suppress
from typing import NamedTuple

from tasks import git
from tasks.diffs.files import MOST_CHANGED_LINES, Span, changed_files
from tasks.diffs.patches import hunks_of
from tasks.findings.structs import FindingRow


class Place(NamedTuple):
    path: str
    line: int  # If the line itself has gone, the one that stands where it stood.
    outdated: bool


@git.remembering()
def follow(findings: list[FindingRow], *revisions: str) -> list[FindingRow]:
    """Move each to its line in the first of `revisions` that git has.

    Where git cannot tell, it stays as it was made.
    """
    with suppress(git.GitError):
        head = next(filter(None, map(git.resolve, filter(None, revisions))), "") if findings else ""
        for finding in findings if head else ():
            finding.path, line, finding.outdated = place_in(head, finding)
            finding.line = finding.original_line if finding.outdated else line
    return findings


def place_in(commit: str, finding: FindingRow) -> Place:
    path, number = finding.original_path, finding.original_line
    if finding.commit == commit or not git.resolve(finding.commit):
        return Place(path, number, finding.commit != commit)
    span = Span(finding.commit, commit)
    if not (file := next((one for one in changed_files(span) if one.old_path == path), None)):
        return Place(path, number, False)
    if file.size > MOST_CHANGED_LINES:
        return Place(file.path, number, True)
    lines = [line for hunk in hunks_of(span, file, context=0) for line in hunk.lines]
    removed = {line.old for line in lines if line.old}
    outdated = file.is_deleted or file.added is None or number in removed
    # Its place among the lines that both sides have, and then past each added line up to there.
    place = number - sum(one < number for one in removed)
    for line in lines:
        if line.new and line.new <= place - outdated:
            place += 1
    return Place(file.path, place, outdated)
