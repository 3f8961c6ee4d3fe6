"""The settings that decide a verdict: which they are, where they come from, how they change."""
