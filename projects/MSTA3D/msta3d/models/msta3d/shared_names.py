"""Names that OneFormer3D registers too, and how both projects keep them.

Ours go one level up, into mmengine's registries, where mmdet3d's look when they lack a name. So
whoever registers such a name with mmdet3d has it, in either order, and our models ask for ours.
"""

from typing import Any

from mmengine.registry import Registry


def find_part(registry: Registry, config: dict) -> Any:
    """Return the class of a shared name that `config` has as its type, or else that type."""
    name = str(config.get("type")).removeprefix("mmdet3d.").removeprefix("mmengine.")
    return registry.parent.module_dict.get(name, config.get("type"))


def build_part(registry: Registry, config: dict) -> Any:
    """As `registry.build`, but a shared name stands for our class."""
    return registry.build({**config, "type": find_part(registry, config)})
