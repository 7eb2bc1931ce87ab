"""Binary glTF, through trimesh: every placed mesh, in the scene's frame."""

import json
import struct
from pathlib import Path

import numpy as np
from trimesh import transform_points
from trimesh.exchange.gltf import load_glb
from trimesh.scene.transforms import SceneGraph

from msta3d.fileio.readers.fields import join_scans
from msta3d.fileio.readers.materials import FolderResolver, vertex_colours
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_points, check_promise
from msta3d.structures.scan import Scan

# trimesh would give zeros, or positions at another scale, for these.
_PACKED = ("draco", "meshopt", "quantization")


def read(path: Path, options: ReadOptions) -> Scan:
    with path.open("rb") as stream:
        magic, length, json_length = struct.unpack("<4s4xII4x", stream.read(20))
        if magic == b"glTF":
            check_promise(max(length, json_length), path.stat().st_size, "bytes")
            header = json.loads(stream.read(json_length))
            for name in header.get("extensionsRequired", ()):
                if any(word in name for word in _PACKED):
                    raise InputError(f"the mesh is compressed ({name}); export it uncompressed")
            for accessor in header.get("accessors", ()):
                check_promise(accessor["count"], length, "values")
        stream.seek(0)
        loaded = load_glb(stream, resolver=FolderResolver(str(path)))
    graph = SceneGraph(loaded["base_frame"])
    for edge in loaded["graph"]:
        graph.update(**edge)
    meshes, nodes = loaded["geometry"], graph.geometry_nodes
    check_points(sum(len(meshes[name]["vertices"]) * len(nodes[name]) for name in nodes))
    parts = []
    for name, mesh in meshes.items():
        faces = mesh["faces"].astype(np.int64) if "faces" in mesh else None
        rgb = vertex_colours(mesh)
        # trimesh walks the nodes from last to first.
        for node in reversed(nodes.get(name, [])):
            parts.append(Scan(transform_points(mesh["vertices"], graph[node][0]), rgb, faces))
    scan = join_scans(parts)
    scan.unit, scan.up = (1, 1, 1), (0, 1, 0)
    return scan
