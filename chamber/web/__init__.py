"""Serves the page on which a lab runs its tests, and the JSON API."""
