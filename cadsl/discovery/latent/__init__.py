"""Inferring what was not observed: belief propagation and EM."""
