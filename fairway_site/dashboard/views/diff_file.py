"""`/tasks/<id>/diff/file/`: one changed file's lines, or those that a click has opened."""

import re
from collections.abc import Sequence

from django.http import HttpRequest

from fairway_site.dashboard.diff.reading import reading_of
from fairway_site.dashboard.diff.rows import Row, rows_of
from fairway_site.dashboard.diff.source import source_of
from fairway_site.dashboard.diff.threads import Thread
from fairway_site.dashboard.diff.tree import ListedFile
from fairway_site.dashboard.page import Context, asks_git, page
from tasks import git
from tasks.core.errors import Refusal
from tasks.git.diffs import FileDiff, Span, changed_files


@asks_git
@page("diff_file.html")
@git.cached()
def file(request: HttpRequest, task_id: str) -> Context:
    reading = reading_of(request, task_id, anew=False)
    with reading.change.since(reading.since) as span:
        context = file_lines(request, span, split=reading.split, findings=reading.threads())
    listed, whole = context["file"], reading.change.whole
    return context | {
        "task": reading.task,
        "reading": reading,
        "read_it_all": whole.command(listed.diff.paths),
        "has_places": listed.can_be_named and _has_its_lines_in(whole, listed.diff),
    }


def file_lines(
    request: HttpRequest, span: Span, *, split: bool, findings: Sequence[Thread] = ()
) -> Context:
    """Return the rows of the file that the address names, each with the findings on its line."""
    changed = _named_file(request, span)
    lines, left_out = source_of(span, changed)
    numbers = {line.old if changed.is_deleted else line.new for line in lines} - {None}
    last = max(filter(None, numbers), default=0)
    threads: dict[int, list[Thread]] = {}
    for thread in findings:
        if thread.place.path == changed.path:
            line = min(thread.place.line, last) if thread.place.outdated else thread.place.line
            threads.setdefault(line if line in numbers else -1, []).append(thread)
    window = _range(request, "lines", len(lines))
    rows = rows_of(
        changed,
        lines,
        window=window or range(len(lines)),
        opened=_range(request, "open", len(lines)),
        commented=threads,
        split=split,
    )
    return {
        "file": ListedFile(changed, "inside"),
        "rows": [(row, threads.get(row.line) if isinstance(row, Row) else None) for row in rows],
        "elsewhere": threads.get(-1),
        "left_out": left_out,
        "is_a_part": bool(window),
    }


def _has_its_lines_in(whole: Span, file: FileDiff) -> bool:
    """A comment on a deleted file counts its lines where the whole change began."""
    return not file.is_deleted or file in changed_files(whole, file.path)


def _named_file(request: HttpRequest, span: Span) -> FileDiff:
    """`from` is the other end of a rename."""
    path, old_path = request.GET.get("path", ""), request.GET.get("from", "")
    paths = [name for name in (path, old_path) if not {"", ".", ".."} & {*name.split("/")}]
    for changed in changed_files(span, *paths) if paths else ():
        if changed.path == path:
            return changed
    raise Refusal("file_not_found", "That file is not part of this change.")


def _range(request: HttpRequest, name: str, length: int) -> range:
    found = re.fullmatch("([0-9]{1,9})-([0-9]{1,9})", request.GET.get(name, ""))
    return range(int(found[1]), min(int(found[2]), length)) if found else range(0)
