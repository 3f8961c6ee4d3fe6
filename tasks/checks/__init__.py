"""Required checks: which a task needs, running them, and what their runs showed."""
