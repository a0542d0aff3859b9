"""Pictures read as frames."""
