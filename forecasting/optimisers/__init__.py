"""Offers population searches behind one ask/tell loop."""

from forecasting.optimisers.ga import BinaryGa
from forecasting.optimisers.ipso import Ipso, Pso
from forecasting.optimisers.search import Algorithm, RandomSearch

ALGORITHMS: dict[str, Algorithm] = {"ipso": Ipso, "pso": Pso, "ga": BinaryGa, "random": RandomSearch}
