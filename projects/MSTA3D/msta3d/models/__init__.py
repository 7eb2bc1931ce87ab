"""Networks and their losses. Parts meet through mmdet3d's registry."""
