"""Keeps the record in SQLite, and the trained models in files."""
