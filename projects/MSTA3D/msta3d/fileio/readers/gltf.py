"""glTF, binary or not, through trimesh: every placed mesh, in the scene's frame."""

import io
import json
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from trimesh import transform_points
from trimesh.exchange.gltf import load_glb, load_gltf
from trimesh.scene.transforms import SceneGraph

from msta3d.fileio.readers.fields import join_scans, to_rgb
from msta3d.fileio.readers.materials import FolderResolver, texture_colours
from msta3d.fileio.readers.options import ReadOptions
from msta3d.fileio.text import read_text
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_bytes, check_points, check_promise
from msta3d.structures.scan import Scan

# The extensions that are applied, or that change no position and no base colour.
_KNOWN = re.compile(r"KHR_(materials_\w+|lights_punctual|texture_transform)|EXT_texture_webp")
_COPIES, _FAN = "EXT_mesh_gpu_instancing", 6


def read(path: Path, options: ReadOptions) -> Scan:
    resolver = FolderResolver(str(path))
    binary = path.suffix.lower() == ".glb"
    with path.open("rb") as stream:
        header = _glb_header(stream, path) if binary else json.loads(read_text(path))
        _check(header, path, resolver)
        paints = _simplify(header)
        text = json.dumps(header).encode()
        if binary:
            rest = stream.read()
            start = struct.pack(
                "<4sIII4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON"
            )
            loaded = load_glb(io.BytesIO(start + text + rest), resolver=resolver)
        else:
            loaded = load_gltf(io.BytesIO(text), resolver=resolver)
    graph = SceneGraph(loaded["base_frame"])
    for edge in loaded["graph"]:
        graph.update(**edge)
    meshes, nodes = loaded["geometry"], graph.geometry_nodes
    check_points(sum(len(meshes[name]["vertices"]) * len(nodes[name]) for name in nodes), 24)
    parts = []
    for name, mesh in meshes.items():
        faces = mesh["faces"].astype(np.int64) if "faces" in mesh else None
        rgb = _colours(mesh, paints)
        # trimesh walks the nodes from last to first.
        for node in reversed(nodes.get(name, [])):
            parts.append(Scan(transform_points(mesh["vertices"], graph[node][0]), rgb, faces))
    scan = join_scans(parts)
    scan.unit, scan.up = (1, 1, 1), (0, 1, 0)
    return scan


def _glb_header(stream: io.BufferedReader, path: Path) -> dict:
    magic, version, length, json_length = struct.unpack("<4sIII4x", stream.read(20))
    if (magic, version) != (b"glTF", 2):
        raise InputError("not GLB of version 2")
    check_promise(max(length, json_length), path.stat().st_size, "bytes")
    return json.loads(stream.read(json_length).decode())


def _primitives(header: dict) -> list[dict]:
    return [primitive for mesh in header.get("meshes", ()) for primitive in mesh["primitives"]]


def _check(header: dict, path: Path, resolver: FolderResolver) -> None:
    """Refuse what trimesh would silently read wrong, and counts that the buffers cannot hold."""
    accessors, primitives = header.get("accessors", []), _primitives(header)
    unread = [name for name in header.get("extensionsRequired", ()) if not _KNOWN.fullmatch(name)]
    unread += [name for name in header.get("extensionsUsed", ()) if name == _COPIES]
    for primitive in primitives:
        if primitive.get("mode") == _FAN:
            unread.append("triangle fans")
        if any("sparse" in accessors[index] for index in primitive["attributes"].values()):
            unread.append("sparse accessors")
    if unread:
        raise InputError(f"it uses {unread[0]:.80}; export it uncompressed and without that")
    size = path.stat().st_size
    for uri in (buffer["uri"] for buffer in header.get("buffers", ()) if "uri" in buffer):
        if "base64," not in uri:
            if not (file := resolver.find(uri)):
                raise InputError(f"its buffer {uri!r:.200} is not in its folder")
            size += file.stat().st_size
    check_bytes(size)
    for accessor in accessors:
        check_promise(accessor["count"], size, "values")
    check_bytes(sum(16 * a["count"] for a in accessors if "bufferView" not in a))  # They are zeros.
    check_points(sum(accessors[p["attributes"]["POSITION"]]["count"] for p in primitives), 24)


def _simplify(header: dict) -> list[tuple[dict, list | None]]:
    """Leave each material its number and base texture, since trimesh drops or rounds the rest.

    Returns:
        Each material's base texture with its transform, and its base colour.
    """
    paints: list[tuple[dict, list | None]] = []
    for number, material in enumerate(header.get("materials", ())):
        older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        base = material.get("pbrMetallicRoughness", {})
        texture = older.get("diffuseTexture") or base.get("baseColorTexture", {})
        texture |= texture.get("extensions", {}).get("KHR_texture_transform", {})
        paints.append((texture, older.get("diffuseFactor") or base.get("baseColorFactor")))
        header["materials"][number] = dict(name=str(number), baseColorTexture=texture)
    for primitive in _primitives(header):
        # trimesh hands over attributes of one's own as they are, and of the others only set 0.
        texture = paints[primitive["material"]][0] if "material" in primitive else {}
        attributes = primitive["attributes"]
        if texture and (key := f"TEXCOORD_{texture.get('texCoord', 0)}") in attributes:
            attributes["_UV"] = attributes[key]
        attributes.pop("TEXCOORD_0", None)
    return paints


def _colours(mesh: dict[str, Any], paints: list[tuple[dict, list | None]]) -> np.ndarray | None:
    """Give (N, 3) sRGB: a texture comes first, then the vertices, then the material's colour."""
    own, factor = mesh.get("vertex_colors"), None
    if (visual := mesh.get("visual")) is not None:
        texture, factor = paints[int(visual.material.name)]
        image, uv = visual.material.baseColorTexture, mesh.get("vertex_attributes", {}).get("_UV")
        if image is not None and uv is not None:
            cos, sin = (f(texture.get("rotation", 0)) for f in (np.cos, np.sin))
            uv = (_fraction(uv) * texture.get("scale", 1)) @ [[cos, -sin], [sin, cos]]
            u, v = (uv + texture.get("offset", 0)).T
            return texture_colours(np.c_[u, 1 - v], image)
        own = visual.vertex_attributes.get("color")
        factor = None if texture else factor  # It only tints a texture that is missing.
    if own is not None and (factor is None or _fraction(own).min() < 1):  # White is no tint.
        # Bytes are too coarse for linear light, and the programs that write them put sRGB there.
        return own[:, :3] if own.dtype == np.uint8 else _to_srgb(_fraction(own[:, :3]))
    return None if factor is None else _to_srgb(np.tile(factor[:3], (len(mesh["vertices"]), 1)))


def _fraction(values: np.ndarray) -> np.ndarray:
    """Whole numbers count up to the largest of their type."""
    return values if values.dtype.kind == "f" else values / np.iinfo(values.dtype).max


def _to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return to_rgb(
        np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    )
