"""What OBJ and GLB share: finding texture files, and colouring vertices by them."""

import re
import warnings
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from trimesh.resolvers import FilePathResolver
from trimesh.visual.color import uv_to_color

from msta3d.fileio.readers.fields import to_rgb


class FolderResolver(FilePathResolver):
    """Opens files in or below the scan's folder and nowhere else, so never a URL or a share."""

    def find(self, name: str) -> Path | None:
        plain = name.strip().strip('"')
        plain = plain.split()[-1] if plain.startswith("-") else plain  # After map_Kd's options.
        for spelling in (plain, unquote(plain)):
            parts = [part for part in re.split(r"[/\\:]", spelling) if part not in ("", "..")]
            for start in range(len(parts)):  # The path may start on another machine.
                if (file := Path(self.parent, *parts[start:])).is_file():
                    return file
        return None

    def get(self, name: str) -> bytes:
        if file := self.find(name):
            return file.read_bytes().removeprefix(BOM_UTF8)
        warnings.warn(
            f"{self.file_path}: {name!r:.200} is not in its folder, so colours may be missing",
            stacklevel=2,
        )
        raise FileNotFoundError(name)


def vertex_colours(mesh: dict[str, Any]) -> np.ndarray | None:
    """Give the (N, 3) colours of a mesh as trimesh's loaders return it, or None.

    A texture comes first, then the vertices' own colours, then the material's one colour.
    """
    visual, own = mesh.get("visual"), mesh.get("vertex_colors")
    flat = None
    if visual is not None:
        material = visual.material
        image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        # An image without a format is trimesh's stand-in for a missing one.
        if visual.uv is not None and image is not None and image.format:
            return uv_to_color(visual.uv, image)[:, :3]
        own = visual.vertex_attributes.get("color", own)
        flat = getattr(material, "baseColorFactor", None)
        if "kd" in getattr(material, "kwargs", {}):
            flat = material.diffuse
    if own is not None:
        return to_rgb(np.asarray(own)[:, :3])
    # White beside texture coordinates is the neutral tint of a texture that is missing.
    if flat is None or (visual is not None and visual.uv is not None and (flat[:3] == 255).all()):
        return None
    return np.tile(flat[:3], (len(mesh["vertices"]), 1))
