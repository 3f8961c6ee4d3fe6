"""Getting the waits' messages to their readers: the inbox, ticks and transports."""
