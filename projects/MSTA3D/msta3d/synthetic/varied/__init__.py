"""Rooms of many kinds, scanned in many ways: what the starter model learns from."""
