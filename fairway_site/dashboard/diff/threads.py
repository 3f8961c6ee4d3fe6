"""Findings, each at its place in the commit that is shown."""

from typing import NamedTuple

from fairway_site.dashboard.diff.tree import anchor_of
from tasks.records.facts import ReviewRow
from tasks.records.reviews import FindingRow, findings_of
from tasks.work.rounds import Place, Round, place_in, round_with


class Thread(NamedTuple):
    finding: FindingRow
    place: Place
    made_in: Round | None

    @property
    def anchor(self) -> str:
        return anchor_of(self.place.path)


def threads_on(
    task_id: str, commit: str, reviews: list[ReviewRow], rounds: list[Round]
) -> list[Thread]:
    """Those that were made in a later round are left out."""
    shown, threads = round_with(commit, rounds), []
    for finding in findings_of(task_id, reviews):
        made_in = round_with(finding.commit, rounds)
        if not (shown and made_in and made_in.number > shown.number):
            threads.append(Thread(finding, place_in(commit, finding), made_in))
    return threads
