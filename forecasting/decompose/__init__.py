"""Splitting a series into modes: VMD and EMD, of a whole series or of each past window."""
