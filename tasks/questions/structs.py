"""Questions as commands, pages and packets show them."""

from datetime import datetime

from tasks.structs import FactRow


class QuestionRow(FactRow):
    to: str
    text: str
    options: list[str]
    # These are null until it is answered or withdrawn.
    answer_id: int | None
    answer: str | None  # for a withdrawal, why
    answered_by: str | None
    answered_at: datetime | None
    withdrawn: bool | None

    @property
    def is_answered(self) -> bool:
        return self.answer_id is not None and not self.withdrawn
