"""3D instance segmentation with MSTA3D, as an MMDetection3D plugin.

Importing this package is cheap. `msta3d.plugin` registers the modules with mmdet3d, and
`msta3d.apis` holds what Python programs call.
"""

__version__ = "0.1.0"

_PUBLIC = {
    "InputError": "msta3d.structures.errors",
    "Scan": "msta3d.structures.scan",
    "Segmentation": "msta3d.structures.segmentation",
    "MSTA3DInferencer": "msta3d.apis.inferencer",
    "ObjectNamer": "msta3d.apis.object_namer",
    "config_path": "msta3d.apis.configs",
    "load_model": "msta3d.apis.load_model",
    "PromptedInferencer": "msta3d.apis.prompted_inferencer",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use."""
    if name not in _PUBLIC:
        raise AttributeError(f"module 'msta3d' has no attribute '{name}'")
    from msta3d.quick_imports import QuickImports

    with QuickImports():
        return getattr(__import__(_PUBLIC[name], fromlist=[name]), name)


if __name__ != "msta3d":  # As `projects.MSTA3D.msta3d`, inside an mmdetection3d checkout.
    from .alias import alias_package

    alias_package(__name__, __file__)
