"""Any Gymnasium game with discrete actions as a world, and five that are built in."""
