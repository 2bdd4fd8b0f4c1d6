"""Templates that turn an observation and its history into chat messages."""
