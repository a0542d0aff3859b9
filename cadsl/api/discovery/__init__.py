"""From the input of `discover` to its report."""
