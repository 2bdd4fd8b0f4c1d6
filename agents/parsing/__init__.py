"""Mapping a reply onto an action. `docs/replies.md` gives the rules."""
