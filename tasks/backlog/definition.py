"""The fields that define a task, and the values that they accept."""

from datetime import datetime
from typing import Any, TypedDict, cast

from tasks.actors import role_name
from tasks.errors import Refusal
from tasks.git import check_ref, commit_name
from tasks.models.task import LOWEST_PRIORITY
from tasks.names import check_name
from tasks.privacy import mask
from tasks.text import cleaned, require

TITLE_LIMIT = 500
TAG_LIMIT = 100
SEQUENCE_LIMIT = 2**31 - 1


class Definition(TypedDict, total=False):
    title: str
    kind: str
    priority: int
    sequence: int | None
    role: str
    parent: str | None
    dependencies: list[str]
    notes: str
    acceptance: list[str]
    source_paths: list[str]
    target_paths: list[str]
    must_not_touch: list[str]
    review_domains: list[str]
    risk_level: str
    tags: list[str]
    track: str
    lane: str
    branch: str
    commit: str
    external_ref: str
    checks: list[str]
    defer_until: datetime | None
    due: datetime | None


def checked(definition: Definition) -> Definition:
    """The definition as it is stored. It may ask git, so call it before the write."""
    return cast(Definition, {name: _checked(name, value) for name, value in definition.items()})


def _checked(field: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(_checked(field, item) for item in value if item.strip()))
    match field:
        case "title" if len(value) > TITLE_LIMIT:
            raise Refusal(
                "limit_exceeded",
                f"The title is over the limit of {TITLE_LIMIT} characters. Use --notes for more.",
            )
        case "title":
            require(value, "The title")
        case "tags" if len(value) > TAG_LIMIT:
            raise Refusal("limit_exceeded", f"A tag is over the limit of {TAG_LIMIT} characters.")
        case "priority" if not 0 <= value <= LOWEST_PRIORITY:
            raise Refusal("invalid_priority", f"Priority is 0 (highest) to {LOWEST_PRIORITY}.")
        case "sequence" if abs(value or 0) > SEQUENCE_LIMIT:
            raise Refusal("limit_exceeded", f"A sequence is at most {SEQUENCE_LIMIT}.")
        case "kind":
            return check_name(value, field)
        case "risk_level" | "track" | "lane" if value:
            return check_name(value, field.replace("_", " "))
        case "role" if value:
            return role_name(value)
        case "review_domains":
            return role_name(value, "review domain")
        case "branch":
            check_ref(value, "branch")
        case "checks" if mask(value) != value:
            raise Refusal("private_content", "A check holds a credential. Have it read a variable.")
        case "commit":
            value = commit_name(value)
    return cleaned(value, field)
