"""Forecasting the next price of a futures contract, and saying whether to believe it."""
