"""Declares `[chamber.forecast]`: how humidity is forecast, and how often the model is retrained."""

from typing import Literal

from pydantic import Field

from chamber.config.table import ConfigTable

ModelName = Literal["default", "paper", "physics", "no-change"]
SearchName = Literal["ipso", "pso", "ga", "random", "none"]


class ForecastConfig(ConfigTable):
    horizon_minutes: int = Field(default=20, ge=1, le=240)
    """How far ahead."""
    model: ModelName = "default"
    """`physics` is the observer alone."""
    search: SearchName = "ipso"
    """What tunes the SVR."""
    retrain_hours: float = Field(default=24.0, ge=0.5)
    """A young model is retrained sooner."""
