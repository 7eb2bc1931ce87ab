"""Naming 3D masks with an image-text model."""
