"""Playing the same games on both engines, and comparing every answer."""
