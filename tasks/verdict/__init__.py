"""The one verdict on a task, behind `merge-ready`, `set-status done`, packets and pages."""
