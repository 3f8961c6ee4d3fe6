"""`fairway up`: all that should keep running."""
