"""What happened while somebody was away, and what needs them now."""
