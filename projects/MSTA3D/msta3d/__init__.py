"""3D instance segmentation with MSTA3D, as an MMDetection3D plugin.

Importing this package is cheap. `msta3d.plugin` registers the modules with mmdet3d, and
`msta3d.apis` holds what Python programs call.
"""

__version__ = "0.1.0"
