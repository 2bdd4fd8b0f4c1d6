"""An ALFWorld engine that interprets a game's own PDDL and grammar, and answers as the alfworld package does.

That package grounds every action with Fast Downward before the first step. This one compiles a domain once, into
searches over indexed facts, and finds only the actions that apply now. Start at `game.py`.
"""
