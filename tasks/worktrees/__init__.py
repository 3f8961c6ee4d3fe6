"""The worktrees that Fairway makes for agents: making, switching, listing and removing them."""
