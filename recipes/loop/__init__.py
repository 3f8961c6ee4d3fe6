"""What `next`, `review` and the crew decide."""
