"""A privileged Deadly Corridor player."""
