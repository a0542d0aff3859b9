"""A network as plain data, and what its layers compute."""
