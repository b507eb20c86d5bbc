"""Defines the commands, in thin files. Heavy imports wait inside the commands, to keep --help quick."""
