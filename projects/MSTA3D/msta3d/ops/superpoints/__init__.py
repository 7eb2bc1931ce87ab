"""Superpoints."""
