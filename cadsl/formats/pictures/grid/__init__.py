"""Where in a picture its cells lie: areas, lattices, and the choice among them."""
