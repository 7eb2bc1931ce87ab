"""UNINEXT's prompts and tracking on MSTA3D."""
