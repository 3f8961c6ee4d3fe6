"""The agent's loop: what `next`, `submit` and `review` decide and print."""
