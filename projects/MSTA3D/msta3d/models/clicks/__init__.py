"""Masks from clicks that add and remove."""
