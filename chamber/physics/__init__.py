"""Models the chamber's tanks and balances, and estimates their state from the readings."""
