"""Context packs, rendered from the store and git, and the stacks that sessions start with."""
