"""Drawing a change: its tree of files, and each file's lines."""
