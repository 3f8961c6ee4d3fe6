"""Turning what is new on a pull request into evidence, reviews, findings and a message."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from notifications.trackers.api import LONGEST_MESSAGE
from notifications.trackers.github.queries import CheckRun, LineComment, Pull, PullReview, Remark
from tasks.actions.edit import edit
from tasks.actions.guards import is_the_crews_to_review
from tasks.core import times
from tasks.core.names import COORDINATOR, is_name
from tasks.models import Dismissal, Evidence, Finding, Handoff, PullRequest, Review, Task
from tasks.models.facts import Result, Verdict
from tasks.models.trackers import Service
from tasks.records.backlog import get_task, is_finished
from tasks.records.landings import Synced
from tasks.records.reviews import is_required
from tasks.records.trackers import pull_request_of, quotation
from tasks.store.transaction import Writer
from tasks.workspace.actors import Outsider
from tasks.workspace.config import GitHub, github_check
from tasks.workspace.current import current_config

# GitHub lists a job a moment after the push, or after the jobs that it needs have ended.
_QUIET = timedelta(minutes=5)
# A job on GitHub's own runners ends within this time, but a commit status can stay pending.
_LONGEST_JOB = timedelta(hours=6)


def record_pull(writer: Writer, task_id: str, pull: Pull, settings: GitHub) -> Iterator[Synced]:
    if is_finished(task := get_task(task_id)):
        return
    last = pull_request_of(task.id)
    recorder = _Recorder(writer, task, pull, settings, dict(last.recorded) if last else {})
    recorder.record()
    running = [check.name for check in pull.checks if not check.run.result]
    fields = {
        "number": pull.number,
        "url": pull.url,
        "state": pull.state,
        "head": pull.head,
        "base": pull.base,
        "merge_commit": pull.merge_commit,
        "running": running,
        "unreported": unreported_checks(task.id, pull.number, pull.head, running),
        "recorded": recorder.recorded,
        "unresolved": recorder.unresolved(),
    }
    if recorder.news or not last or any(getattr(last, name) != fields[name] for name in fields):
        writer.append(PullRequest(task=task, **fields))
        detail = "; ".join([f"#{pull.number} is {pull.state}", *recorder.news[:5]])
        yield Synced(task.id, "pull_request", detail)


class _Recorder:
    def __init__(
        self,
        writer: Writer,
        task: Task,
        pull: Pull,
        settings: GitHub,
        recorded: dict[str, int | None],
    ) -> None:
        self._writer, self._task, self._pull, self._domains = writer, task, pull, settings.reviewers
        self.recorded = recorded
        self.news: list[str] = []
        self._to_tell: list[str] = []
        self._sent_back: set[str] = set()  # the reviews that reach the holder as `revise`

    def record(self) -> None:
        for review in self._pull.reviews:
            self._review(review)
        for comment in self._pull.line_comments:
            if not comment.is_resolved and comment.id not in self.recorded:
                self._line_comment(comment)
        for remark in self._pull.comments:
            if remark.id not in self.recorded:
                self._tell(remark, "wrote")
        if self._to_tell:
            payload = "\n\n".join([f"New on {self._pull.url}", *self._to_tell])[:LONGEST_MESSAGE]
            to = self._task.owner or COORDINATOR
            self._writer.append(Handoff(task=self._task, to=to, payload=payload))
            self.news.append(f"{to} has a message")
        self._checks()

    def unresolved(self) -> list[int]:
        comments = (comment for comment in self._pull.line_comments if not comment.is_resolved)
        return sorted(filter(None, (self.recorded[comment.id] for comment in comments)))

    def _checks(self) -> None:
        pull = self._pull
        known = Evidence.objects.filter(task=self._task, source=Service.GITHUB, commit=pull.head)
        seen = list(known.order_by("id").values_list("command_text", "result", "artifact"))
        latest = {name: (result, url) for name, result, url in seen}
        has_failed = {name for name, result, _url in seen if result == Result.FAIL}
        for check in pull.checks:
            name = github_check(check.name)
            # One workflow's job was cancelled, and another's passed. If a failure is known, the
            # cancelled run may be its retry, and the other job's pass must not hide it.
            run = check.run
            if run.result == Result.BLOCKED and check.passed and name not in has_failed:
                run = check.passed
            if not run.result or latest.get(name) == (run.result, run.url):
                continue
            # A failure that was run again between two syncs still makes the check a flaky one.
            if check.failed and name not in has_failed:
                self._evidence(name, Result.FAIL, check.failed)
            self._evidence(name, run.result, run)
            self.news.append(f"{check.name}: {run.result}")

    def _evidence(self, name: str, result: Result, run: CheckRun) -> None:
        evidence = Evidence(
            task=self._task,
            command_text=name,
            result=result,
            artifact=run.url,
            source=Service.GITHUB,
            commit=self._pull.head,
            tree=self._pull.tree,
            ran_on=run.ran_on,
        )
        self._writer.append(evidence)

    def _review(self, review: PullReview) -> None:
        domain = self._domains.get(review.author.lower())
        if review.is_dismissed:
            self._dismiss(review)
        elif review.id in self.recorded or (domain and self._is_overruled(review, domain)):
            return
        elif domain and review.verdict and review.commit and not self._is_outdated(review, domain):
            self._verdict(review, review.verdict, domain)
        elif review.verdict == Verdict.CHANGES:
            self._tell(review, "asked for changes")
        elif review.text.strip():
            self._tell(review, "wrote")

    def _dismiss(self, review: PullReview) -> None:
        """Dismiss the review, and the earlier ones of its author that it had replaced."""
        so_far = self._pull.reviews[: self._pull.reviews.index(review) + 1]
        ids = [self.recorded.get(item.id) or 0 for item in so_far if item.author == review.author]
        standing = Review.objects.filter(id__in=ids, dismissal=None).order_by("id")
        for fact in standing:
            self._writer.append(Dismissal(task=self._task, review=fact))
        if standing:
            self.news.append(f"the review by {review.author} was dismissed")

    def _is_overruled(self, review: PullReview, domain: str) -> bool:
        """Return whether an approval is outdated, the crew's to give, or against a request.

        As on GitHub, a request for changes stands until its own author approves.
        """
        opinions = (item for item in self._pull.reviews if item.verdict or item.is_dismissed)
        latest = {item.author.lower(): item for item in opinions}
        is_opposed = any(
            item.verdict == Verdict.CHANGES and current_config().same(domain, self._domains[login])
            for login, item in latest.items()
            if login in self._domains
        )
        return review.verdict == Verdict.APPROVE and (
            is_opposed
            or review not in latest.values()
            or is_the_crews_to_review(self._task, domain)
        )

    def _is_outdated(self, review: PullReview, domain: str) -> bool:
        """Return whether the domain has reviewed here since, which this review would replace."""
        own = Review.objects.filter(task=self._task, domain__iexact=domain)
        own = own.exclude(id__in=[fact_id for fact_id in self.recorded.values() if fact_id])
        return own.filter(created_at__gt=review.at).exists()

    def _verdict(self, review: PullReview, verdict: Verdict, domain: str) -> None:
        task, writer = self._task, Writer(Outsider(domain))
        if verdict == Verdict.CHANGES:
            self._sent_back.add(review.id)
            if not is_required(task, domain):  # Otherwise nothing would send the task back.
                edit(writer, task, {"review_domains": [*task.review_domains, domain]})
        fact = Review(
            task=task,
            reviewer=review.author if is_name(review.author) else domain,
            domain=domain,
            verdict=verdict,
            commit=review.commit,
            reason=_quoted(
                review, "approved it" if verdict == Verdict.APPROVE else "asked for changes"
            ),
        )
        self.recorded[review.id] = writer.append(fact).id
        self.news.append(f"{review.author}: {verdict}")

    def _line_comment(self, comment: LineComment) -> None:
        domain = self._domains.get(comment.author.lower())
        if not (domain and comment.review in self._sent_back):
            place = f"{comment.path!r}" + (f", line {comment.line}" if comment.line else "")
            self._tell(comment, f"commented on {place}")
        if domain:
            verb = "wrote" if comment.line else "wrote of this file, or of a line removed from it"
            finding = Finding(
                task=self._task,
                commit=comment.commit or self._pull.head,
                path=comment.path,
                line=comment.line or 1,
                text=_quoted(comment, verb),
            )
            self.recorded[comment.id] = Writer(Outsider(domain)).append(finding).id

    def _tell(self, remark: Remark, verb: str) -> None:
        self._to_tell.append(_quoted(remark, verb))
        self.recorded[remark.id] = None


def _quoted(remark: Remark, verb: str) -> str:
    lead = f"On GitHub, {remark.author} {verb}"
    return quotation(lead, remark.text) or f"{lead}."


def unreported_checks(task_id: str, number: int, head: str, running: Collection[str]) -> list[str]:
    """Return the required checks that GitHub is not going to report for this commit.

    A check counts as unreported once no other check has ended for long enough.
    """
    awaited = {check.github for check in current_config().checks if check.github} - {*running}
    if not awaited:
        return []
    runs = Evidence.objects.filter(task=task_id, source=Service.GITHUB, commit=head)
    ended_at = dict(runs.order_by("id").values_list("command_text", "created_at"))
    absent = sorted(name for name in awaited if github_check(name) not in ended_at)
    readings = PullRequest.objects.filter(task=task_id, number=number, head=head)
    if not (absent and (first := readings.order_by("id").first())):
        return []
    quiet_for = times.now() - max([first.created_at, *ended_at.values()])
    return absent if quiet_for >= (_LONGEST_JOB if running else _QUIET) else []
