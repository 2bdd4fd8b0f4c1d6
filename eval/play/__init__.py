"""From a configuration to a run folder.

`plan` resolves the configuration and `checks` it. An `executor` gets its player ready, the `scheduler` keeps the plays
of a `schedule` in flight, and `episode` is the loop that drives one `rollout`. `running` ties them together.
"""
