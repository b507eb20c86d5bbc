"""Runs the whole system on the simulator. No other part of `chamber` imports `simulators`."""
