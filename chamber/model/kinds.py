"""The kinds of model that can be stored, and so run by the daemon."""

from chamber.model.balance import Balance
from chamber.model.forecaster import Model
from chamber.model.hybrid import HybridModel
from chamber.model.paper import PaperModel
from chamber.model.tanks import MOISTURE

__all__ = ["KINDS", "Model", "fitted_moisture"]

KINDS: dict[str, type[HybridModel] | type[PaperModel]] = {"default": HybridModel, "paper": PaperModel}


def fitted_moisture(model: Model | None) -> Balance | None:
    """The moisture balance, if the model has one that was fitted to a dew-point tank."""
    if isinstance(model, HybridModel) and {MOISTURE.tanks[0], MOISTURE.set_point} & {
        *model.features.channels
    }:
        return model.features.physics.moisture
    return None
