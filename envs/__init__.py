"""Worlds to play in: their tasks, observations and legal actions."""
