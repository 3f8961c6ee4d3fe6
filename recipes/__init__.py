"""What agents are given: their next step, its context, and recipes."""
