"""Simulates chambers by their physics, and serves them on the protocols that the daemon reads."""
