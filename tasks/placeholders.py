"""Where a suggested command needs its reader's own words. No command accepts one as it is."""

from collections.abc import Iterable
from enum import StrEnum

from tasks.errors import Refusal


class Placeholder(StrEnum):
    """None is an HTML tag or a type, which somebody might really search for."""

    WHY = "<why>"
    WHEN = "<a date or duration>"
    TITLE = "<what is to be done>"
    TASK = "<task id>"
    NAME = "<a name>"
    BRANCH = "<its branch>"
    COMMAND = "<your command>"
    QUESTION = "<your question>"
    ANSWER = "<your answer>"
    MESSAGE = "<your message>"
    SUMMARY = "<what you did>"
    LINE = "<path:line>"
    VERDICT = "<approve, changes or reject>"
    PROGRESS = "<where it stands>"
    FACT = "<evidence id>"
    COLUMN = "<one of its columns>"
    HOW_TOLD = "<how they were told>"


def refuse_placeholders(words: Iterable[object]) -> None:
    for word in map(str, words):
        value = word.partition("=")[2] if word.startswith("--") else word
        if value.strip().lower() in Placeholder._value2member_map_:
            message = f"{value} is a placeholder. Put your own words in its place."
            raise Refusal("placeholder", message)
