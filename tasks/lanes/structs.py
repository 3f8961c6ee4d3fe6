"""Lanes as commands, pages and packs show them."""

from datetime import datetime

from msgspec import Struct

from tasks.text import a_few


class LaneTask(Struct):
    id: str
    title: str
    status: str
    owner: str
    finished: bool


class LaneRow(Struct):
    id: str
    branch: str
    base: str
    intent: str
    feature: str | None
    active: bool  # it has an unfinished task, or no task yet
    tasks: list[LaneTask]  # unfinished ones first
    created_at: datetime
    updated_at: datetime
    issue: str  # in Linear

    @property
    def purpose(self) -> str:
        return self.intent or (self.tasks[0].title if self.tasks else "")


def some_files(files: list[str]) -> str:
    return a_few(files)
