"""From trained weights back to rules."""
