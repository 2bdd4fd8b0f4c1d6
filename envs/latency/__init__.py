"""Action delay: how long it is, and when each action takes effect. Nothing here knows a game."""
