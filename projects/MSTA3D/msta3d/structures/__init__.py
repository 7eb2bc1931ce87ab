"""Typed data with checked invariants. Import from the submodules: some need torch, others not."""
