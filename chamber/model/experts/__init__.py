"""Small learners that keep learning. Each is immutable: learning returns a new one."""
