"""A task's change as a reviewer reads it: files, hunks and lines."""
