"""Players from outside, who bring their own loop: over MCP, over OpenEnv, or at a page."""
