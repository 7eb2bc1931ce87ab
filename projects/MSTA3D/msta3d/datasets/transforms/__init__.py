"""Pipeline steps. `results["superpoints"]` is (N, 2): each point's fine and coarse superpoint."""
