"""Reading findings as they were made."""

from tasks.facts.standing import approves
from tasks.facts.structs import ReviewRow
from tasks.findings.structs import FindingRow
from tasks.models import Finding
from tasks.trackers.selectors import pull_request_of
from tasks.workspace import current_config


def findings_of(task_id: str, reviews: list[ReviewRow]) -> list[FindingRow]:
    """Oldest first, each at the line that it was made on. `reviews` are all of the task's."""
    canonical, domains = current_config().canonical, {one.id: one.domain for one in reviews}
    approved = {canonical(r.domain): r.id for r in reviews if approves(r) and not r.dismissed}
    found = list(Finding.objects.filter(task=task_id).order_by("id"))
    pull = pull_request_of(task_id) if any(not one.review_id for one in found) else None

    def is_open(one: Finding) -> bool:
        if not one.review_id:
            return pull is not None and one.id in pull.unresolved
        return approved.get(canonical(domains[one.review_id]), 0) < one.review_id

    return [
        FindingRow(
            id=one.id,
            task_id=task_id,
            actor=one.actor,
            created_at=one.created_at,
            review_id=one.review_id,
            domain=domains[one.review_id] if one.review_id else one.actor,
            text=one.text,
            open=is_open(one),
            path=one.path,
            line=one.line,
            outdated=False,
            commit=one.commit,
            original_path=one.path,
            original_line=one.line,
        )
        for one in found
    ]
