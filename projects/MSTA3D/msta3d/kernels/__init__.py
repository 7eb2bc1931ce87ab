"""Device code. Only here does code branch on the device."""
