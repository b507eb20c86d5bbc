"""Presents the record to people, as overviews, reports and exports."""
