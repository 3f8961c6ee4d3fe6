"""Reading findings as they were made."""

from tasks.facts.standing import approves
from tasks.facts.structs import ReviewRow
from tasks.findings.structs import FindingRow
from tasks.models import Finding
from tasks.workspace import current_config


def findings_of(task_id: str, reviews: list[ReviewRow]) -> list[FindingRow]:
    """Oldest first, each at the line that it was made on. `reviews` are all of the task's."""
    canonical, by_id = current_config().canonical, {review.id: review for review in reviews}
    approved = {canonical(review.domain): review.id for review in reviews if approves(review)}
    return [
        FindingRow(
            id=one.id,
            task_id=task_id,
            actor=one.actor,
            created_at=one.created_at,
            review_id=one.review_id,
            domain=(domain := by_id[one.review_id].domain),
            text=one.text,
            open=approved.get(canonical(domain), 0) < one.review_id,
            path=one.path,
            line=one.line,
            outdated=False,
            commit=one.commit,
            original_path=one.path,
            original_line=one.line,
        )
        for one in Finding.objects.filter(task=task_id).order_by("id")
    ]
