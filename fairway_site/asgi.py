"""The ASGI entry that `fairway dashboard` serves: the current workspace, read-only."""

from fairway_site.dashboard.application import Dashboard
from tasks.store.connection import connect
from tasks.workspace.current import current_workspace

connect(current_workspace(), read_only=True)
application = Dashboard()
