"""Heads over any backbone: a class for each point or for each shape, and objects beside those."""
