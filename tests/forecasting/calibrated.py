import numpy as np

from forecasting.intervals import AdaptiveConformal


def half_widths(errors, horizon):
    """Gives the interval issued at each row, when each error is known only one horizon after its forecast."""
    conformal, issued = AdaptiveConformal(), []
    for row, error in enumerate(errors):
        if row >= horizon:
            conformal.update(error, issued[row - horizon])
        issued.append(conformal.half_width())
    return np.array(issued, dtype=float)
