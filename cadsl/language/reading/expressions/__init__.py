"""From the syntax of expressions, and of the neighborhoods within them, to the IR."""
