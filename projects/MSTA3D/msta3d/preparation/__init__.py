"""Raw releases, users' scans and generated rooms to mmdet3d's on-disk layout. Needs no torch."""
