"""Update schemes: which cells an update reads and writes."""
