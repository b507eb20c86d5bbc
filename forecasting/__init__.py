"""Provides the forecasting core that the humidity and futures models share."""
