"""The actions: everything that changes the store, a branch or a worktree."""
