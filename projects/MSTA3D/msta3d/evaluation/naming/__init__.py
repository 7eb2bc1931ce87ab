"""Scores for names: of pixels, and of true 3D masks."""
