"""Deadly Corridor on ViZDoom."""
