"""Reads and writes real devices. Start at `fleet`, which names each protocol's driver."""
