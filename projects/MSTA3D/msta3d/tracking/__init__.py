"""Following objects through rescans, and telling what changed, given a model."""
