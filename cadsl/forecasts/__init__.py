"""What a map will become: the chance of each state, and the likeliest map."""
