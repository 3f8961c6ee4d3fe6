"""What a command needs to reach the warm server. `cli/warm/` is the server."""
