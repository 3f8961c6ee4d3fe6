"""The merge queue: approved tasks, tested together before anybody merges them."""
