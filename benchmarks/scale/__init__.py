"""How the daemon and its commands cope with many chambers and long records."""
