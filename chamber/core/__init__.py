"""The engine and its parts. No sockets, files, threads or clock reads."""
