"""A task's context, as a brief, a packet or a pack."""
