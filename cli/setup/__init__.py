"""Making a repository ready for agents' clients."""
