"""One thin file per command. Heavy imports wait inside the commands, to keep --help quick."""
