"""A scan's shape: its unit, its up direction, its density, and its place beside another."""
