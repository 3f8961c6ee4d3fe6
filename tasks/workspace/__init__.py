"""The workspace, its config, and who is acting."""
