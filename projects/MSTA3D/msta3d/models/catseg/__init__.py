"""CAT-Seg and its image-text encoder."""
