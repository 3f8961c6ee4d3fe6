"""The one verdict on a task. `table.py` lists every gate, and is the place to start reading."""
