"""Answering the hooks of agents' clients."""
