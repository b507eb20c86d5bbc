"""Reading and writing real devices. `fleet` is the daemon's way in, and names each protocol's driver."""
