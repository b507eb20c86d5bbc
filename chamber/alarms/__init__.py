"""Checks each minute for trouble, and turns the findings into alarms."""
