"""Declares and reads the configuration file. Start at `load.load_config`."""
