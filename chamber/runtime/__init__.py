"""Gives the engines a clock, the store and slow jobs. The daemon and lockstep share this package."""
