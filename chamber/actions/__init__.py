"""Carries out an operator's actions. Each is one function, which the command line and the page both call."""
