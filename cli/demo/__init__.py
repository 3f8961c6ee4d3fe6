"""A short night with scripted agents, and large generated stores to measure."""
