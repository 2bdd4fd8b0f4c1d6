"""A paper's table of runs: a row for each, and columns for the task types or the latencies."""
