"""The summary as the command and the page show it."""

from datetime import datetime

from msgspec import Struct

from notifications.plan.structs import Fold, PlanItem
from tasks.structs import Listing


class Happening(Struct):
    task_id: str
    title: str
    at: datetime
    actor: str
    text: str  # what happened, and why


class Section(Listing[Happening]):
    more: list[str]  # the ids of the next few tasks that are left out


class LoosenedRule(Struct):
    text: str
    at: datetime  # when it was first noticed
    commit: str  # where main was then; empty if the rules were the file's


class CatchUp(Struct):
    since: datetime
    reader: str
    decisions: Listing[PlanItem]  # what waits for the reader, however old
    folds: list[Fold]  # more of those, of kinds that have very many
    stuck: Listing[PlanItem]  # failed and stale waits on others, for the coordinator
    landed: Section
    reverted: Section
    sent_back: Section
    failed: Section
    overridden: Section
    closed: Section  # with no landing in the period
    added: Section
    under_way: Section
    loosened: list[LoosenedRule]  # all of them, whatever the limit

    @property
    def sections(self) -> dict[str, Section]:
        """Those that have something, by their heading."""
        named = {
            "Reverted": self.reverted,
            "Landed": self.landed,
            "Sent back": self.sent_back,
            "Failed": self.failed,
            "Overridden": self.overridden,
            "Closed": self.closed,
            "Added": self.added,
            "Under way": self.under_way,
        }
        return {heading: section for heading, section in named.items() if section.total}
