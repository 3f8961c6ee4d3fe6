"""Making, setting up and removing the worktrees that agents work in."""
