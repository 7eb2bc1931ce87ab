"""Stateless array functions. Only here does code branch on the device."""
