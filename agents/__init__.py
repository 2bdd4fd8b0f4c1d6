"""Choosing an action: model back ends, reply parsers and baselines."""
