"""Rule strings, such as `B3/S23`, `R2,C2,S6-9,B7-8` and `LifeHistory`."""
