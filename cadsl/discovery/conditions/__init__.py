"""Proposing the conditions that a rule may test."""
