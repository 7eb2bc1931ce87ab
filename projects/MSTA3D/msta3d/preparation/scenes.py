"""Writing one scene: points, labels, superpoints and the record that the info files need."""

import warnings

import numpy as np

from msta3d.fileio.atomic import atomic_path
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.preparation.folder import INSTANCE, POINTS, SEMANTIC, SUPERPOINTS, Folder, digest
from msta3d.preparation.plan import Job, Scene
from msta3d.structures.errors import InputError
from msta3d.structures.scan import GREY


def is_current(folder: Folder, name: str, job: Job) -> bool:
    """Tell whether a scene was written whole, from what `job` would load now."""
    record = folder.record(name)
    return record.get("stamp") == job.stamp and all(
        (path := folder.file(part, name)).exists() and path.stat().st_size == size
        for part, size in record["sizes"].items()
    )


def write_scene(folder: Folder, name: str, job: Job) -> None:
    """Load a scene and write what is missing or outdated of it. Others' files stay as they are."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        scene = job.load()
    scan, before = scene.scan, folder.record(name)
    if not len(scan) or not np.isfinite(scan.xyz).all():
        raise InputError("it has no points, or some that are not finite")
    colours = np.full_like(scan.xyz, GREY) if scan.rgb is None else scan.rgb
    arrays = {POINTS: np.hstack([scan.xyz, colours], dtype="<f4")}
    for part, mask in ((SEMANTIC, scene.semantic), (INSTANCE, scene.instance)):
        if mask is not None:
            arrays[part] = mask.astype("<i8")
    arrays |= scene.ready

    present = {part for part in (*arrays, *SUPERPOINTS) if folder.file(part, name).exists()}
    keep = present - set(before["owned"])
    if job.in_place:
        keep |= present - set(SUPERPOINTS)
    elif keep:
        raise InputError(
            f"{folder.file(min(keep), name)} exists and was not written by msta3d; "
            "remove it or choose another output folder"
        )
    owned = sorted({*arrays, *SUPERPOINTS} - present | set(before["owned"]))
    # Our superpoints outlive a change of labels, but not one of points or faces.
    shape = {"points": digest(arrays[POINTS])}
    if scan.faces is not None:
        shape["faces"] = digest(scan.faces)
    if shape.items() <= before.get("shape", {}).items():
        shape = before["shape"]
        for part in present.intersection(SUPERPOINTS).difference(arrays):
            if folder.file(part, name).stat().st_size == 8 * len(scan):
                keep.add(part)
    for part in keep.intersection(SUPERPOINTS):
        arrays[part] = folder.read(part, name, len(scan))
    if not arrays.keys() >= set(SUPERPOINTS):
        scales = compute_superpoints(arrays[POINTS][:, :3], scan.rgb, scan.faces).astype("<i8")
        arrays = dict(zip(SUPERPOINTS, scales.T, strict=True)) | arrays

    record = {
        "stamp": job.stamp,
        "owned": owned,
        "shape": shape,
        "sizes": {part: array.nbytes for part, array in arrays.items()},
        "count": len(scan),
        "extra": scene.extra,
        "warnings": [str(w.message) for w in caught if issubclass(w.category, UserWarning)],
        **_describe_labels(scene, arrays[POINTS][:, :3]),
    }
    folder.note(name, {"owned": owned})  # If the run ends here, the next one starts over.
    for part in arrays.keys() - keep:
        with atomic_path(folder.file(part, name)) as partial:
            partial.write_bytes(arrays[part].tobytes())
    folder.note(name, record)


def _describe_labels(scene: Scene, xyz: np.ndarray) -> dict:
    """Return the points per raw class id, and each instance's raw class id and aligned box."""
    if scene.semantic is None or scene.instance is None:
        return {}
    matrix = np.array(scene.extra.get("axis_align_matrix", np.eye(4)))
    xyz = xyz @ matrix[:3, :3].T + matrix[:3, 3]
    order = np.argsort(scene.instance, kind="stable")
    ids, starts = np.unique(scene.instance[order], return_index=True)
    low, high = (extreme.reduceat(xyz[order], starts) for extreme in (np.minimum, np.maximum))
    boxes = np.hstack([(low + high) / 2, high - low])[ids > 0].tolist()
    return {
        "class_points": np.column_stack(np.unique(scene.semantic, return_counts=True)).tolist(),
        "objects": list(zip(scene.semantic[order[starts[ids > 0]]].tolist(), boxes, strict=True)),
    }
