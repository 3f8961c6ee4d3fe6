"""The warm server, which has everything imported and forks for each call."""
