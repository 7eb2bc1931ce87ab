"""A result as binary glTF, with a node for each object.

trimesh would write the colours as sRGB, where glTF has linear light, and leave faces one-sided.
"""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from msta3d.export.export import Export
from msta3d.export.parts import object_names, split_scan
from msta3d.fileio.results import GLB_GENERATOR, describe_objects
from msta3d.geometry.thinning import median_point
from msta3d.structures.errors import InputError
from msta3d.structures.frame import turn_up
from msta3d.structures.label_sets import STRUCTURE
from msta3d.visualization.colours import palette_rows, result_palette

FAR = 1000  # Metres. Up to here, float32 resolves a tenth of a millimetre.
MAX_BYTES = 2**32 - 1
_POINTS, _TRIANGLES, _UINT, _FLOAT, _VERTICES, _INDICES = 0, 4, 5125, 5126, 34962, 34963
_MATERIAL = dict(doubleSided=True, pbrMetallicRoughness=dict(metallicFactor=0))
_SRGB = np.arange(256) / 255
_LINEAR = np.where(_SRGB <= 0.04045, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4).astype("<f4")


def write_glb(path: Path, export: Export) -> None:
    """Write the objects, walls, floors, ceilings and the rest, in metres with y up."""
    scan, result, frame = export.scan, export.result, export.frame
    # A file with y up stays as it lies, and one with z up gets its y along -z.
    to_gltf = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]) @ turn_up(frame.up) * frame.scale
    present = scan.present()
    origin = (to_gltf @ median_point(scan.xyz[present])).round() if present.any() else np.zeros(3)
    origin *= np.abs(origin).max() > FAR

    names = ["other", *object_names(result), *STRUCTURE]
    extras = [{}, *map(_extras, describe_objects(result)), *[{}] * len(STRUCTURE)]
    parts = split_scan(export, lambda own: palette_rows(own, slice(None)), len(names))
    file = _Glb()
    for name, extra, colour, part in zip(names, extras, result_palette(result), parts, strict=True):
        if len(part.rows):
            rgb = np.tile(colour, (len(part.rows), 1)) if scan.rgb is None else scan.rgb[part.rows]
            file.add_node(name, extra, scan.xyz[part.rows] @ to_gltf.T - origin, rgb, part.corners)
    file.write(path, dict(origin=origin.tolist()))


def _extras(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: entry[key] for key in ("id", "class", "score", "track") if key in entry}


class _Glb:
    """A scene of nodes side by side, each with a mesh of its own."""

    def __init__(self) -> None:
        self.lists: dict[str, list] = dict(nodes=[], meshes=[], accessors=[], bufferViews=[])
        self.arrays: list[np.ndarray] = []
        self.length = 0

    def add_node(
        self, name: str, extras: dict, xyz: np.ndarray, rgb: np.ndarray, faces: np.ndarray
    ) -> None:
        """Add M points, (M, 3), with their colours and any faces. The pivot is under the middle."""
        low, high = xyz.min(0), xyz.max(0)
        pivot = np.where((0, 1, 0), low, (low + high) / 2)
        local = (xyz - pivot).astype("<f4")
        bounds = dict(min=local.min(0).tolist(), max=local.max(0).tolist())
        attributes = dict(POSITION=self._add(local, **bounds), COLOR_0=self._add(_LINEAR[rgb]))
        primitive = dict(attributes=attributes, material=0, mode=_POINTS)
        if len(faces):
            primitive.update(mode=_TRIANGLES, indices=self._add(faces.astype("<u4").ravel()))
        node = dict(name=name, mesh=len(self.lists["meshes"]), translation=pivot.tolist())
        self.lists["nodes"].append(node | (dict(extras=extras) if extras else {}))
        self.lists["meshes"].append(dict(name=name, primitives=[primitive]))

    def write(self, path: Path, extras: dict) -> None:
        scene: dict = dict(extras=extras)
        header = dict(asset=dict(generator=GLB_GENERATOR, version="2.0"), scene=0, scenes=[scene])
        if nodes := self.lists["nodes"]:  # glTF allows no empty list or buffer.
            scene.update(nodes=list(range(len(nodes))))
            header.update(self.lists, materials=[_MATERIAL], buffers=[dict(byteLength=self.length)])
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 4)
        if (size := 20 + len(text) + (8 + self.length if nodes else 0)) > MAX_BYTES:
            raise InputError(f"{path.name} would be over the 4 GB that GLB allows; thin the scan")
        with path.open("wb") as stream:
            stream.write(struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON") + text)
            if nodes:
                stream.write(struct.pack("<I4s", self.length, b"BIN"))
                stream.writelines(array.data for array in self.arrays)

    def _add(self, values: np.ndarray, **more: list) -> int:
        """Store vectors, (M, 3) float32, or indices, (M,) uint32, and return their accessor."""
        kind, component, target = (
            ("VEC3", _FLOAT, _VERTICES) if values.ndim == 2 else ("SCALAR", _UINT, _INDICES)
        )
        view = dict(buffer=0, byteOffset=self.length, byteLength=values.nbytes, target=target)
        number = len(self.arrays)
        self.lists["bufferViews"].append(view)
        self.lists["accessors"].append(
            dict(bufferView=number, componentType=component, count=len(values), type=kind, **more)
        )
        self.arrays.append(np.ascontiguousarray(values))
        self.length += values.nbytes
        return number
