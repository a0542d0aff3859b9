"""The core form of expressions: reducing to it, evaluating it and tabulating it."""
