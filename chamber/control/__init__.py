"""Decides what a set point should be, and whether it may be written."""
