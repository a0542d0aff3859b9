"""From a program to the layers of a network."""
