"""Linear: `queries` asks, `following` chooses what to ask, and `recording` changes the tasks."""
