"""Pictures of a scan's objects, from its own points or from posed photos."""
