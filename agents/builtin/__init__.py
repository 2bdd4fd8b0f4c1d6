"""The agents of `--agent`. Each uses only what `agent_eval.agents` makes public."""
