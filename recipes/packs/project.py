"""The project pack: the repository's own documents, and the work in hand."""

import re
from io import BytesIO
from pathlib import PurePath
from typing import NamedTuple

from recipes.models.packs import PackType
from recipes.packs.draft import HISTORY_LIMIT, Draft
from recipes.packs.freshness import EVERYTHING
from recipes.packs.selectors import PROJECT
from tasks import git
from tasks.backlog.readiness import ready_tasks
from tasks.backlog.selectors import QUEUE_ORDER, unfinished
from tasks.config import TODO
from tasks.errors import Refusal, ShellCommand, suggest, warn
from tasks.files import read_file, read_stream
from tasks.lanes.changes import commits
from tasks.privacy import mask
from tasks.text import TEXT_LIMIT, one_line, too_large
from tasks.workspace import HOME, current_config, current_workspace

_CONVENTIONS = re.compile("(?i)agents|claude|contributing|convention|style|rules")


class Document(NamedTuple):
    name: str
    text: str


def project_draft() -> Draft:
    workspace, main = current_workspace(), current_config().fairway.main_branch
    head = git.branch_head(main)
    documents = _documents(head)
    readmes = [one for one in documents if PurePath(one.name).stem.lower() == "readme"]
    conventions = [one for one in documents if _CONVENTIONS.search(PurePath(one.name).name)]
    # A README comes last, and so is cut first: it says least about the architecture.
    architecture = [one for one in documents if one not in readmes + conventions] + readmes
    summary = _first_paragraph(readmes[0].text) if readmes else ""
    context = {
        "name": workspace.name,
        "main": main,
        "summary": summary,
        "architecture": architecture,
        "conventions": conventions,
        "started": unfinished().exclude(status=TODO).order_by(*QUEUE_ORDER).defer("notes"),
        "ready": ready_tasks().count(),
        "commits": commits(head, limit=HISTORY_LIMIT) if head else [],
    }
    more = {
        "": _cat(readmes),
        "architecture": _cat(architecture),
        "conventions": _cat(conventions),
        "active-work": suggest("list"),
        "history": ShellCommand(["git", "log", main]),
    }
    intent = summary or workspace.name
    return Draft(PackType.PROJECT, PROJECT, intent, context, more, [EVERYTHING], [main])


def _documents(head: str) -> list[Document]:
    """Each text once, because CLAUDE.md is often a link to AGENTS.md."""
    names: dict[str, str] = {}
    for name in current_config().packs.project_files:
        try:
            names.setdefault(mask(_read(name, head)).strip(), name)
        except Refusal as error:
            warn(f"{error.message} The project pack leaves it out.")
    return [Document(name, text) for text, name in names.items() if text]


def _read(name: str, head: str) -> str:
    """A file of the main checkout or, in a bare repository, of `head`. Empty if there is none."""
    workspace = current_workspace()
    if workspace.home.name != HOME:
        if (blob := git.file_text(head, name) if head else "") is None:
            raise too_large(name, TEXT_LIMIT)
        return read_stream(BytesIO(blob.encode()), name)
    root = workspace.root.resolve()
    if not (root / name).is_file():
        return ""
    path = (root / name).resolve()
    if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
        raise Refusal("outside_repository", f"{name} is not one of the repository's files.")
    return read_file(path)


def _first_paragraph(text: str) -> str:
    """The first prose in a README, past its front matter, headings, badges and HTML."""
    text = "\n".join(text.splitlines())
    text = re.sub(r"(?m)\A---\n(?:.*\n)*?---$|^#.*|^.+\n[=-]{3,}$", "", text)
    paragraphs = map(one_line, re.split(r"\n\s*\n", text))
    return next((one for one in paragraphs if re.match(r"[>*_ ]*`?\w", one)), "")


def _cat(documents: list[Document]) -> str:
    return ShellCommand(["cat", *(document.name for document in documents)])
