"""Reading each configured tracker. One that fails loses nothing, and keeps nothing else waiting."""

from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct, ValidationError

from notifications.trackers.memo import folder_of, load_memo, save_memo
from tasks.core import times
from tasks.core.errors import Refusal, warn
from tasks.core.files import locked
from tasks.models import TrackerState
from tasks.models.trackers import Service
from tasks.records.landings import Synced
from tasks.records.trackers import configured_services, standing_failure
from tasks.store.transaction import write
from tasks.workspace.actors import Outsider
from tasks.workspace.current import current_config

DEADLINE_SECONDS = 60.0
IN_PASSING_SECONDS = 10.0  # for a command that has something else to do
TICK_PAUSE = timedelta(minutes=1)
LASTING = timedelta(minutes=15)  # A failure is a wait once the tracker has been unread this long.


class Reading(Struct):
    service: Service
    read_at: datetime | None  # when this clone last read it to the end
    failure: str


def read_trackers(*, for_a_tick: bool = False) -> tuple[list[Synced], list[Reading]]:
    """Read each tracker, and return what changed and how each reading went.

    A tick passes over a tracker that was tried in the last minute, or is being read now.
    """
    news: list[Synced] = []
    readings = []
    for service in configured_services():
        tried_at = load_memo(service).tried_at
        if not (for_a_tick and tried_at and timedelta() <= times.now() - tried_at < TICK_PAUSE):
            with suppress(BlockingIOError):
                readings.append(_read(service, DEADLINE_SECONDS, news, wait=not for_a_tick))
    return news, readings


def refresh_issues() -> None:
    """Read Linear briefly before packs are rendered, unless it is being read now."""
    if current_config().linear:
        with suppress(BlockingIOError):
            _read(Service.LINEAR, IN_PASSING_SECONDS, [], wait=False)


def age_text(read_at: datetime | None) -> str:
    return (
        f"It was last read {times.relative(read_at)}." if read_at else "It has not been read yet."
    )


def _read(service: Service, seconds: float, news: list[Synced], *, wait: bool) -> Reading:
    # Most workspaces have no need of httpx.
    from notifications.trackers.api import Api, Unread
    from notifications.trackers.github.following import follow_pull_requests
    from notifications.trackers.linear.following import follow_issues

    follow = follow_issues if service == Service.LINEAR else follow_pull_requests
    folder_of(service).mkdir(parents=True, exist_ok=True)
    # Otherwise an older answer could be recorded after a newer one.
    with locked(folder_of(service), wait=wait):
        memo, cause = load_memo(service), ""
        memo.tried_at = times.now()
        try:
            settings = getattr(current_config(), service)
            news += follow(Api(settings, seconds, memo), settings, memo.digests)
            memo.read_at, memo.times_limited = times.now(), 0
        except (Unread, Refusal) as error:
            cause = str(error)
        except (LookupError, TypeError, AttributeError, ValidationError):
            cause = "Its answer does not have the shape of its published schema."
        memo.failure = failure = cause and f"{service.label} could not be read. {cause}"
        save_memo(service, memo)
        _record_failure(service, failure, memo.read_at)
    if failure:
        warn(f"{failure} {age_text(memo.read_at)}")
    return Reading(service, memo.read_at, failure)


def _record_failure(service: Service, failure: str, read_at: datetime | None) -> None:
    """Record that a failure has lasted, has changed or is over."""
    standing = standing_failure(service)
    is_lasting = standing or not read_at or times.now() - read_at > LASTING
    if is_lasting and failure != (standing.failure if standing else ""):
        with write(Outsider(service)) as writer:
            writer.append(TrackerState(service=service, failure=failure))
