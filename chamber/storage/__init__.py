"""The SQLite record and the model files."""
