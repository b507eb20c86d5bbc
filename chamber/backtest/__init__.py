"""Replaying a log through the daemon's own forecasting code."""
