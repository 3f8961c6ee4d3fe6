from typing import TYPE_CHECKING

from django.apps import AppConfig

if TYPE_CHECKING:
    from tasks.models import Task
    from tasks.verdict.results import PendingHandback


class NotificationsConfig(AppConfig):
    name = "notifications"

    def pending_handbacks(self, task: "Task") -> "list[PendingHandback]":
        """Return what the gate `handbacks` needs, since only this app knows of deliveries."""
        from notifications.waits.selectors import pending_handbacks  # It needs the models.

        return pending_handbacks(task)
