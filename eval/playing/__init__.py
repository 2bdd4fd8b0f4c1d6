"""From a configuration to a run folder.

`plan` checks the configuration, a host in `hosts` opens the player, `scheduler` keeps episodes in flight, and `episode`
is the loop that plays one. `running` ties them together.
"""
