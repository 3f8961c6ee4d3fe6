"""A session's stack: its brief and packs, fitted to its client and kept as they were sent."""
