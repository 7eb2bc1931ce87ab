"""Prompts, tracking and naming with pretrained weights, on a scan as it is."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.comparison import Case, Comparison, Side, command
from harness.scans import SCANNET
from msta3d.apis.object_namer import ObjectNamer
from msta3d.apis.prompted_inferencer import PromptedInferencer
from msta3d.fileio.scans import read_scan
from msta3d.rendering.splatting import fit_surfels, render
from msta3d.rendering.viewpoints import aim
from msta3d.structures.scan import Scan
from msta3d.structures.views import Camera
from msta3d.synthetic.varied.rescans import generate_rescan

NAMES, OBJECTS = SCANNET.classes[:17], 30
NAME_LISTS = {"ten new names": NAMES[:10], "ScanNet200's": "scannet200", "again": "scannet200"}
PROMPTS = dict(
    names=lambda xyz, i: ["chair", "table"],
    text=lambda xyz, i: "the chair nearest the door",
    click=lambda xyz, i: xyz[i],
    box=lambda xyz, i: np.r_[xyz[i] - 0.4, xyz[i] + 0.4],
)


def _rescan(case: Case, visit: int) -> Path:
    scan, path = generate_rescan([0, 2, 0], visit)[0], case.scratch() / f"scan_{visit}.npy"
    np.save(path, np.c_[scan.xyz, scan.rgb])
    return path


def _prompt(kind: str, encoded: bool, case: Case) -> Callable:
    finder = PromptedInferencer(weights=case.checkpoint or "prompted", device=case.device)
    path = case.scene.source or _rescan(case, 0)
    scan, xyz, numbers = finder.encode(path) if encoded else path, read_scan(path).xyz, count()
    return lambda: finder.find(scan, **{kind: PROMPTS[kind](xyz, next(numbers))})


def prompts(case: Case) -> Iterator[Comparison]:
    """A further prompt on the encoded scan, and a first from the file."""
    for kind in PROMPTS:
        sides = [
            Side("further", partial(_prompt, kind, True)),
            Side("first", partial(_prompt, kind, False), baseline=True),
        ]
        yield Comparison(f"Prompt, {kind}", sides, warm_up=False, repeats=3)


def _track(visits: int, case: Case) -> Callable:
    scans = [_rescan(case, visit) for visit in range(visits)]
    options = "--checkpoint", case.checkpoint or "prompted", "--out", case.scratch() / "out"
    return command(case, "msta3d", "track", *scans, *options)


def tracking(case: Case) -> Iterator[Comparison]:
    """The memory of `msta3d track` over few and many rescans of a generated room."""
    if not case.scene.source:
        sides = [Side(f"{visits} scans", partial(_track, visits)) for visits in (5, 50)]
        yield Comparison("msta3d track", sides, warm_up=False, repeats=0)


def _write_photos(folder: Path, scan: Scan, count: int = 200) -> None:
    """Render a walk through a scan as photos of ScanNet's sizes, in `depth` and in `plain`."""
    surfels, middle = fit_surfels(scan.xyz, scan.rgb, np.zeros(len(scan), int)), scan.xyz.mean(0)
    lens = np.array([[1170, 0, 647.5], [0, 1170, 483.5], [0, 0, 1]])
    for part in ("depth", "plain"):
        (folder / part).mkdir()
        np.savetxt(folder / part / "intrinsic.txt", lens)
    grain = np.random.default_rng(0).integers(0, 12, (968, 1296, 1), np.uint8).repeat(3, 2)
    for index, angle in enumerate(np.linspace(0, 2 * np.pi, count)):
        pose = aim(middle[None], 7 * angle, 1, 1, 0.4).pose
        pose[:3, 3] = middle[0] + 1.5 * np.cos(angle), middle[1] + 1.5 * np.sin(angle), 1.5
        camera = Camera(np.array([1170.0, 1170, 648, 484]), pose, (1296, 968))
        depth, layer, _ = render(surfels, camera.resized((160, 120)))
        photo = cv2.resize(layer[..., 2::-1].clip(0, 240).astype(np.uint8), camera.size) + grain
        depth = cv2.resize(depth, (640, 480)) * 1000
        cv2.imwrite(f"{folder}/depth/{index}.png", np.nan_to_num(depth, posinf=0).astype(np.uint16))
        cv2.imwrite(f"{folder}/depth/{index}.jpg", photo)
        np.savetxt(folder / f"depth/{index}.txt", pose)
        for suffix in ("jpg", "txt"):
            os.link(folder / f"depth/{index}.{suffix}", folder / f"plain/{index}.{suffix}")


def _objects(scan: Scan, most: int) -> np.ndarray:
    return np.where(scan.fields["instance"] <= most, scan.fields["instance"] - 1, -1)


def _naming(kind: str, case: Case) -> Callable:
    scan, namer, photos, spent = case.scene.room(), ObjectNamer(device=case.device), None, []
    if kind != "rendered":
        photos = case.scratch() / kind
        _write_photos(photos.parent, scan)
    namer(scan, _objects(scan, 1), NAMES, photos=photos)  # Loads the kernels and both towers.
    objects, encode = _objects(scan, OBJECTS), namer.encoder.encode_images

    def timed(*args: list) -> object:
        start, vectors = time.perf_counter(), encode(*args)
        spent.append((time.perf_counter() - start, len(vectors)))
        return vectors

    def work() -> dict:
        start, named = time.perf_counter(), namer(scan, objects, NAMES, photos=photos)
        total, (seconds, pictures) = time.perf_counter() - start, np.sum(spent, 0)
        return {"objects": len(named), "pictures": pictures, "rest / encoder": total / seconds - 1}

    namer.encoder.encode_images = timed
    return work


def _renaming(step: int, case: Case) -> Callable:
    """Take one of `NAME_LISTS`, with a cache of text vectors that holds only those before it."""
    scan, lists = case.scene.room(), list(NAME_LISTS.values())
    named = ObjectNamer(device=case.device)(scan, _objects(scan, OBJECTS), NAMES)
    patch("msta3d.models.catseg.encoder.user_cache_path", return_value=case.scratch()).start()

    def rename(names: str | tuple) -> None:
        ObjectNamer(device=case.device).rename(named, names)

    for names in lists[:step]:
        rename(names)
    return partial(rename, lists[step])


def naming(case: Case) -> Iterator[Comparison]:
    """Naming the first true objects, then giving them other names, with loading the model."""
    kinds = {"rendered views": "rendered", "photos with depth": "depth", "photos without": "plain"}
    sides = [Side(name, partial(_naming, kind), dict) for name, kind in kinds.items()]
    yield Comparison("Naming", sides, warm_up=False, repeats=0)
    sides = [Side(name, partial(_renaming, step)) for step, name in enumerate(NAME_LISTS)]
    yield Comparison("Other names", sides, warm_up=False, repeats=0)
