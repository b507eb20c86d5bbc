"""Humidity logs from any logger or panel, read into channels. `reader.read_log` is the way in."""
