"""From a stage of a program to a dataflow graph."""
