"""The chamber's physics and the humidity forecaster built on it."""
