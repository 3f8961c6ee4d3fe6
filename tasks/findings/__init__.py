"""Reviewers' comments on lines."""
