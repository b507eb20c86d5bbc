"""The whole system on the simulator. The only part of `chamber` that imports `simulators`."""
