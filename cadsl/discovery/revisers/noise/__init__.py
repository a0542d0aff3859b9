"""Misread and unseen cells."""
