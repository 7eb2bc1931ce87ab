"""3D instance segmentation with MSTA3D, as an MMDetection3D plugin.

Importing this package is cheap. `msta3d.plugin` registers the modules with mmdet3d, and
`msta3d.apis` holds what Python programs call.
"""

__version__ = "0.1.0"

if __name__ != "msta3d":  # As `projects.MSTA3D.msta3d`, inside an mmdetection3d checkout.
    from .alias import alias_package

    alias_package(__name__, __file__)
