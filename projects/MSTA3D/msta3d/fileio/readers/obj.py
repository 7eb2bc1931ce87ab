"""Wavefront OBJ, through trimesh: one point for each `v` line."""

import io
import re
from pathlib import Path

import numpy as np
from trimesh.exchange.obj import load_obj
from trimesh.geometry import triangulate_quads

from msta3d.fileio.readers.fields import blank_colours, to_rgb
from msta3d.fileio.readers.materials import FolderResolver, texture_colours
from msta3d.fileio.readers.options import ReadOptions
from msta3d.fileio.text import read_text, reading
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan


def read(path: Path, options: ReadOptions) -> Scan:
    vertices, numbered = _number_vertices(read_text(path))
    if not vertices:
        return Scan(np.empty((0, 3)))
    xyz = np.loadtxt(vertices, usecols=(1, 2, 3), ndmin=2)
    rgb = blank_colours(len(xyz))
    coloured = np.array([len(line.split()) >= 7 for line in vertices])
    if coloured.any():
        lines = [line for line, has in zip(vertices, coloured, strict=True) if has]
        rgb[coloured] = to_rgb(np.loadtxt(lines, usecols=(4, 5, 6), ndmin=2))
    resolver = FolderResolver(str(path))
    # trimesh would guess at the encoding of the materials, and hide what the resolver raises.
    if (named := re.search(r"(?m)^mtllib (.*)", numbered)) and (file := resolver.find(named[1])):
        with reading(file.name):
            read_text(file)
    try:
        loaded = load_obj(io.StringIO(numbered), resolver=resolver)
    except IndexError as error:
        raise InputError(f"a face names a vertex outside the {len(xyz)} that there are") from error
    faces, own = [], coloured.copy()
    for mesh in loaded.get("geometry", {}).values():
        rows = mesh["vertices"][:, 0].astype(np.int64)
        faces.append(rows[triangulate_quads(mesh["faces"])])
        if (colours := _colours(mesh)) is not None:
            rgb[rows[~own[rows]]] = colours[~own[rows]]
            coloured[rows] = True
    return Scan(xyz, rgb if coloured.any() else None, np.concatenate(faces) if faces else None)


def _colours(mesh: dict) -> np.ndarray | None:
    """Give the (N, 3) colours of a mesh's texture, or else its material's one colour, or None."""
    if (visual := mesh.get("visual")) is None:
        return None
    material, mapped = visual.material, visual.uv is not None
    # An image without a format is trimesh's stand-in for a missing one.
    if mapped and material.image is not None and material.image.format:
        return texture_colours(visual.uv, material.image)
    # White beside texture coordinates is the neutral tint of a texture that is missing.
    if "kd" not in material.kwargs or (mapped and (material.diffuse[:3] == 255).all()):
        return None
    return np.tile(material.diffuse[:3], (len(mesh["vertices"]), 1))


def _number_vertices(text: str) -> tuple[list[str], str]:
    """Give the `v` lines, and the text with each vertex's number in place of its position.

    trimesh splits vertices at texture seams, repeats them for each material and drops unused
    ones. The numbers lead back from its vertices to the file's.
    """
    vertices, lines = [], []
    seen = {"v": 0, "vt": 0, "vn": 0}
    for number, line in enumerate(text.replace("\\\n", " ").split("\n"), 1):
        key, *values = line.partition("#")[0].split() or [""]
        if key in ("v", "f") and len(values) < 3:
            raise InputError(f"line {number} is cut short: '{key}' needs three values")
        if key == "v":
            vertices.append(" ".join([key, *values]))
            values = [str(seen[key]), "0", "0"]
        elif key == "f" and "-" in line:
            # A negative index counts back from this line; trimesh counts from the file's end.
            values = [
                "/".join(
                    str(count + 1 + int(index)) if index.startswith("-") else index
                    for index, count in zip(corner.split("/"), seen.values(), strict=False)
                )
                for corner in values
            ]
        if key == "f" and any(corner[0] in "0-" for corner in values):
            raise InputError(f"line {number} names a vertex before the first")
        if key in seen:
            seen[key] += 1
        if key in ("v", "vt", "vn", "f"):
            lines.append(" ".join([key, *values]))
        elif key in ("mtllib", "usemtl"):
            lines.append(" ".join(line.split()))
    return vertices, "\n".join(lines)
