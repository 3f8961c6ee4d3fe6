"""What one clone remembers of a tracker between syncs. Its file can be deleted at any time."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from tasks.core.errors import Refusal
from tasks.core.files import read_json, write_json
from tasks.models.trackers import Service
from tasks.workspace.current import current_workspace


class Memo(Struct):
    tried_at: datetime | None = None
    read_at: datetime | None = None  # when it was last read to the end
    failure: str = ""  # of the last try
    retry_at: datetime | None = None  # when its rate limit ends
    times_limited: int = 0  # since it was last read to the end
    # For each issue or task, a digest of the tracker's short answer and of what the store had then.
    digests: dict[str, str] = {}


def folder_of(service: Service) -> Path:
    return current_workspace().safe_folder / "trackers" / service


def load_memo(service: Service) -> Memo:
    return read_json(folder_of(service) / "memo.json", Memo) or Memo()


def save_memo(service: Service, memo: Memo) -> None:
    with suppress(Refusal):  # Without it, the next sync only asks for more.
        write_json(folder_of(service) / "memo.json", memo)
