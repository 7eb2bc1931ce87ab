"""Points to features, under one contract.

`forward(PointBatch)` returns (N, out_channels), a row for each input point in its order, and
`encode(PointBatch)` returns (B, global_channels).
"""
