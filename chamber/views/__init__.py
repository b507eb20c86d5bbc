"""What people look at: the status page and reports."""
