"""A task's commits: where they are, what they change, and whether they have landed."""
