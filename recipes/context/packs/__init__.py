"""Context packs, rendered from the store and git."""
