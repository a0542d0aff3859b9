"""Pictures of rules and neighborhoods."""
