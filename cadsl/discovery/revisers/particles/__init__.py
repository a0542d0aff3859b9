"""Rules under which cells do not change independently: hops, exchanges and random sweeps."""
