"""What reached the main branch, and `sync`, which records it."""
