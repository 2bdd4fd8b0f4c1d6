"""Training data from recorded episodes."""
