"""The futures forecaster: accuracy, honesty and speed. Run `python -m benchmarks.futures --help`."""
