"""From a PLY file to masks: python -m baselines.segment SCAN CHECKPOINT OUT BACKEND DEVICE."""

import sys
from pathlib import Path

import numpy as np
import torch
from plyfile import PlyData
from scipy.spatial import KDTree

from baselines.pipeline import pack
from baselines.spformer import SPFormer
from msta3d.ops.superpoints.graph import segment_graph


def read_ply(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and colours, both (N, 3)."""
    vertices = PlyData.read(path)["vertex"]
    names = ("x", "y", "z"), ("red", "green", "blue")
    return tuple(np.column_stack([vertices[name] for name in group]) for group in names)


def usual_superpoints(xyz: np.ndarray) -> np.ndarray:
    """Normals from 16 neighbours, then Felzenszwalb's method on 7. One scale, and no colour."""
    near = KDTree(xyz).query(xyz, 16, workers=torch.get_num_threads())[1]
    around = xyz[near]
    around -= around.mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0].astype(np.float32)
    weights = 1 - np.abs(np.einsum("ij,ikj->ik", normals, normals[near[:, 1:8]])).ravel()
    order = np.argsort(weights)
    edges = np.stack([order // 7, near[:, 1:8].ravel()[order]], 1)
    return segment_graph(len(xyz), edges, weights[order], 0.005, 12)


def segment(model: SPFormer, path: str | Path) -> dict[str, np.ndarray]:
    """Return what `SPFormer.predict` finds in a file."""
    xyz, rgb = read_ply(path)
    scene = pack(xyz, rgb, usual_superpoints(xyz))
    found = model.predict({key: value.to(model.queries.device) for key, value in scene.items()})
    return {key: value.cpu().numpy() for key, value in found.items()}


def main(scan: str, checkpoint: str, out: str, backend: str, device: str) -> None:
    model = SPFormer(backend)
    model.load_state_dict(torch.load(checkpoint))
    np.savez(out, **segment(model.to(device).eval(), scan))


if __name__ == "__main__":
    main(*sys.argv[1:])
