"""Judges recorded conditions against a standard's limits, and gives the verdict."""
