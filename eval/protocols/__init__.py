"""Papers' ways of evaluating, each a file of ordinary settings."""
