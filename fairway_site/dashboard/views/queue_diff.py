"""`/queue/diff/`: one diff of all that has passed the queue, and whether `land` would land that."""

from typing import NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest

from fairway_site.dashboard.diff.listing import file_list, is_split, remembers_layout
from fairway_site.dashboard.diff.reading import refuse_if_turned_off
from fairway_site.dashboard.diff.tree import ListedFile
from fairway_site.dashboard.page import Context, asks_git, page
from fairway_site.dashboard.views.diff_file import file_lines
from tasks import git
from tasks.git.diffs import changed_files
from tasks.records.reviews import signature
from tasks.verdict.queue import queue
from tasks.verdict.queue_change import QueueChange, outlook_of, queue_change
from tasks.workspace.current import current_workspace


class QueueReading(NamedTuple):
    change: QueueChange
    split: bool

    @property
    def commit(self) -> str:
        return self.change.span.new

    @property
    def query(self) -> str:
        """It pins every later request to this commit."""
        return urlencode({"commit": self.commit, "view": "split" if self.split else "unified"})


@asks_git
@remembers_layout
@page("queue_diff.html")
@git.cached()
def diff(request: HttpRequest) -> Context:
    context = _news(request)
    if not (reading := context.get("reading")):
        return context
    files = [ListedFile(file, "inside") for file in changed_files(reading.change.span)]
    return context | file_list(request, files) | {"workspace": signature(current_workspace().root)}


@asks_git
@page("queue_diff_news.html")
@git.cached()
def news(request: HttpRequest) -> Context:
    return _news(request)


@asks_git
@page("queue_diff_file.html")
@git.cached()
def file(request: HttpRequest) -> Context:
    refuse_if_turned_off()
    reading = _reading(request, _commit_asked(request) or queue().commit)
    lines = file_lines(request, reading.change.span, split=reading.split)
    command = reading.change.span.command(lines["file"].diff.paths)
    return lines | {"reading": reading, "read_it_all": command}


def _news(request: HttpRequest) -> Context:
    refuse_if_turned_off()
    found = queue()
    # A page that had nothing to show must not be told that what has passed since is on it.
    commit = "" if request.GET.get("unread") else _commit_asked(request) or found.commit
    if not commit:
        return {"queue": found}
    return {
        "queue": found,
        "reading": _reading(request, commit),
        "outlook": outlook_of(commit, found),
        "warned": sum(bool(item.warnings) for item in found.passed),
    }


def _commit_asked(request: HttpRequest) -> str:
    return git.check_ref(request.GET.get("commit", ""), "commit")


def _reading(request: HttpRequest, commit: str) -> QueueReading:
    return QueueReading(queue_change(commit), is_split(request))
