"""Stateless array functions: neighbours, superpoints, boxes and masks."""
