"""Ways to really deliver a text. Each raises `TransportError` unless it saw the text arrive."""
