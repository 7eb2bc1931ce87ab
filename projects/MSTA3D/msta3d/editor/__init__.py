"""Correcting a result in the browser: `msta3d edit`."""
