"""From a contingency table to a decision tree and its clauses."""
