"""Alarms: each minute's findings, turned into records of what people should be told."""

from chamber.core.alarms.panel import DAEMON_KINDS, KINDS, WARNINGS, Alarms

__all__ = ["DAEMON_KINDS", "KINDS", "WARNINGS", "Alarms"]
