"""Questions about a task, which stay open until they are answered."""
