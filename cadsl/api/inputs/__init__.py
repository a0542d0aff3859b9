"""Options, starts and frames as users give them."""
