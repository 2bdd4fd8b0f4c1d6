"""The run folder: its formats, writing it, and what is derived from it."""
