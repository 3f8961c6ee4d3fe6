"""What `next` and `review` decide."""
