"""A module per group of commands. Each parses, calls one action or read, and prints."""
