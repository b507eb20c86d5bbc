"""Holds the one catalogue of words, in each language, for the page, reports, the terminal and messages."""

from chamber.wording.figures import LANGUAGES
from chamber.wording.messages import Wording

__all__ = ["LANGUAGES", "Wording"]
