"""Basics that know nothing of Fairway: errors, text, times, files and child processes."""
