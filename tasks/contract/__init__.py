"""What a task is judged by, and who may not loosen it."""
