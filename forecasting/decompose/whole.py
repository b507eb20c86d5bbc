"""VMD of a whole series by vmdpy, as the paper does it. Each mode's past then depends on later prices."""

import numpy as np
from vmdpy import VMD

from forecasting.arrays import Floats
from forecasting.decompose.vmd import ALPHA, TOLERANCE


def whole_series_vmd(prices: Floats, modes: int) -> Floats:
    """(mode, time), slowest first."""
    # vmdpy silently drops the newest price of an odd number, so the oldest is doubled.
    extra = len(prices) % 2
    even = np.pad(prices, (extra, 0), mode="edge")
    parts, _, centres = VMD(even, alpha=ALPHA, tau=0, K=modes, DC=False, init=1, tol=TOLERANCE)
    return np.asarray(parts[np.argsort(centres[-1]), extra:])
