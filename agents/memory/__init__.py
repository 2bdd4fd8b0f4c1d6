"""Memories, which carry something from one task to the next."""
