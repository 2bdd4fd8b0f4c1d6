"""`--perturb`, which changes a game and keeps its task, and the making of fresh games."""
