"""The humidity forecast beside its rivals. Run `python -m benchmarks.forecast --help`."""
