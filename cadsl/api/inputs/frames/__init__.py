"""From users' arrays and files to runs of states."""
