"""How well an automaton predicts observed frames."""
