"""What advice and control know of a chamber: estimates that adapt each minute, and the optimiser."""
