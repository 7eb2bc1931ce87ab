"""Everything that is written for one segmented scan."""
