"""What the data leaves open of a rule, and how well it bears the rule out."""
