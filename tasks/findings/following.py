"""Following a finding to where its line is in a later commit."""

from contextlib import suppress

from tasks import git
from tasks.diffs.patches import FileDiff, changed_files, hunks_of
from tasks.diffs.spans import Span
from tasks.findings.structs import FindingRow


@git.remembering()
def follow(findings: list[FindingRow], *revisions: str) -> list[FindingRow]:
    """Move each to its line in the first of `revisions` that git has.

    Where git cannot tell, it stays as it was made.
    """
    with suppress(git.GitError):
        head = next(filter(None, map(git.resolve, filter(None, revisions))), "") if findings else ""
        for finding in findings if head else ():
            if not git.resolve(finding.commit):
                finding.outdated = True
            elif finding.commit != head:
                span = Span(finding.commit, head)
                for file in changed_files(span):
                    if file.old_path == finding.original_path:
                        _move(finding, span, file)
    return findings


def _move(finding: FindingRow, span: Span, file: FileDiff) -> None:
    lines = [line for hunk in hunks_of(span, file, context=0) for line in hunk.lines]
    removed = {line.old for line in lines if line.old}
    finding.path = file.path
    finding.outdated = file.is_deleted or file.added is None or finding.original_line in removed
    # Its place among the lines that both sides have, and then past each added line up to there.
    place = finding.original_line - sum(number < finding.original_line for number in removed)
    for line in lines:
        if line.new and line.new <= place and not finding.outdated:
            place += 1
    finding.line = finding.original_line if finding.outdated else place
