from base64 import b64encode

import numpy as np
import pytest

from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("msta3d.fileio.places.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def tops(segmentation_of):
    """A floor of 4 m and three tops of 1 m, which are the objects 0 to 2."""

    def sheet(x, y, z, size):
        grid = np.mgrid[0:size:0.05, 0:size:0.05].reshape(2, -1).T
        return np.c_[grid, np.zeros(len(grid))] + (x, y, z)

    parts = [sheet(0, 0, 0, 4), *(sheet(x, y, 0.7, 1) for x, y in ((0, 0), (3, 0), (1.5, 3)))]
    instance = np.repeat(np.arange(-1, 3), list(map(len, parts)))
    scan, structure = Scan(np.concatenate(parts)), np.where(instance < 0, 1, -1)
    known = dict(structure=structure, frame=Frame(), superpoints=None)
    return scan, segmentation_of(scan.xyz, instance, **known)


@pytest.fixture
def write(tmp_path):
    """Returns a function that writes a scan and its result as a run does, and gives the .npz."""

    def run(scan, found, name="room", changes=None, **options):
        arrays = {k: v for k in ("xyz", "rgb", "faces") if (v := getattr(scan, k)) is not None}
        np.savez(source := tmp_path / f"{name}.npz", **arrays)
        folder = ResultFolder(tmp_path / "results")
        with folder.run():
            return folder.write(Export(scan, found, source, options, changes))[0]

    return run


@pytest.fixture
def act():
    """Returns a function that makes a step as a tab does. It takes ids, and marks on the scan."""

    def step(session, action, *ids, points=None, **values):
        draft = session.history.draft
        codes = dict(zip(draft.id_of(draft.codes).tolist(), draft.codes.tolist(), strict=True))
        if points is not None:
            bits = np.packbits(points[session.view.rows], bitorder="little")
            values["points"] = b64encode(bits).decode()
        return session.act(action, session.view.version, [codes[i] for i in ids], **values)

    return step
