"""What the daemon and lockstep share around the engines: the clock, the store and slow jobs."""
