"""GitHub: `queries` asks, `following` chooses what to ask, and `recording` makes the facts."""
