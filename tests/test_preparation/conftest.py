import hashlib
import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from mmengine import Config
from plyfile import PlyData, PlyElement
from scipy.spatial import Delaunay, KDTree

from msta3d.cli.main import main
from msta3d.synthetic.room import generate_room


class Output:
    """Reads a prepared folder without the package."""

    def __init__(self, root):
        self.root = root

    def points(self, name):
        return np.fromfile(self.root / "points" / f"{name}.bin", np.float32).reshape(-1, 6)

    def ids(self, part, name):
        return np.fromfile(self.root / part / f"{name}.bin", np.int64)

    def infos(self, stem):
        return pickle.loads((self.root / f"{stem}.pkl").read_bytes())

    def names(self, stem):
        return [entry["lidar_points"]["lidar_path"][:-4] for entry in self.infos(stem)["data_list"]]

    def rows(self, name, xyz, within=1e-4):
        """Return the row of `xyz` at which each point of an own scene lies, by its way back."""
        entries = (e for f in self.root.glob("*.pkl") for e in self.infos(f.stem)["data_list"])
        (entry,) = (e for e in entries if e["lidar_points"]["lidar_path"] == f"{name}.bin")
        original = (self.points(name)[:, :3] + entry["offset"]) @ np.linalg.inv(entry["matrix"])
        distance, rows = KDTree(xyz).query(original)
        assert distance.max() * np.linalg.norm(entry["matrix"][0]) < within
        return rows

    def classes(self, name):
        """Return the class name of each point of an own scene; "" for void."""
        names = ["", *self.infos("custom_infos_train")["metainfo"]["classes"]]
        return np.take(names, self.ids("semantic_mask", name))

    def config(self, name="config.py"):
        return Config.fromfile(self.root / name, import_custom_modules=False)


@pytest.fixture
def out(tmp_path):
    return Output(tmp_path / "out")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def run():
    """Run `msta3d`, check its exit code, and return what it printed."""

    def run(*args, code=0, workers=1):
        arguments = [*map(str, args), "--workers", str(workers)]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


@pytest.fixture
def checksums():
    def checksums(folder):
        files = [p for p in folder.rglob("*") if p.is_file() and ".msta3d" not in p.parts]
        return {p.relative_to(folder): hashlib.sha256(p.read_bytes()).digest() for p in files}

    return checksums


@pytest.fixture
def room():
    """A floor (part 0) and the tops of three boxes (parts 1 to 3), 300 points each."""
    rng = np.random.default_rng(0)
    part = np.repeat(np.arange(4), 300)
    xyz = rng.random((1200, 3)) * [1, 1, 0.002] + np.outer(part, [1.5, 0, 0.3]) + 1
    rgb = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200], [90, 90, 20]], np.uint8)[part]
    return SimpleNamespace(xyz=xyz.round(3), rgb=rgb, part=part)


@pytest.fixture
def furnished():
    """A generated room with its labels, to the millimetre, and with no point twice."""
    scan = generate_room(3)
    xyz, rows = np.unique(scan.xyz.round(3), return_index=True, axis=0)
    return SimpleNamespace(
        xyz=xyz, rgb=scan.rgb[rows], **{k: v[rows] for k, v in scan.fields.items()}
    )


@pytest.fixture
def write_ply():
    def write_ply(path, xyz, rgb=None, faces=None, **fields):
        columns = dict(zip("xyz", xyz.T, strict=True))
        if rgb is not None:
            columns |= zip(("red", "green", "blue"), rgb.T, strict=True)
        columns |= {k: v.astype("i4") if v.dtype == "i8" else v for k, v in fields.items()}
        vertices = np.rec.fromarrays(list(columns.values()), names=list(columns))
        elements = [PlyElement.describe(vertices, "vertex")]
        if faces is not None:
            rows = np.array([(face,) for face in faces], [("vertex_indices", "i4", 3)])
            elements.append(PlyElement.describe(rows, "face"))
        path.parent.mkdir(parents=True, exist_ok=True)
        PlyData(elements).write(str(path))

    return write_ply


@pytest.fixture
def scannet(source, room, write_ply):
    """A release of a training, a validation and a test scan, each a floor, 2 chairs and a table."""
    room.faces = Delaunay(room.xyz[:, :2]).simplices
    xyz = room.xyz.astype(np.float32)
    scans = dict(
        train="scans/scene0001_00", val="scans/scene0002_00", test="scans_test/scene0707_00"
    )
    (source / "meta_data").mkdir()
    (source / "meta_data/scannetv2-labels.combined.tsv").write_text(
        "id\traw_category\tnyu40id\n3\tfloor\t2\n2\tchair\t5\n10\toffice chair\t5\n4\ttable\t7\n"
    )
    for split, folder in scans.items():
        name = folder.split("/")[1]
        stem = source / folder / name
        (source / f"meta_data/scannetv2_{split}.txt").write_text(f"{name}\r\nscene0999_00\r\n")
        write_ply(stem.with_name(f"{name}_vh_clean_2.ply"), xyz, room.rgb, room.faces)
        if split == "test":
            continue
        label = np.array([2, 5, 5, 7], np.uint16)[room.part]
        write_ply(stem.with_name(f"{name}_vh_clean_2.labels.ply"), xyz, label=label)
        segments = json.dumps({"segIndices": (np.arange(1200) // 150 * 7).tolist()})
        stem.with_name(f"{name}_vh_clean_2.0.010000.segs.json").write_text(segments)
        groups = [
            {"id": i, "objectId": i, "label": text, "segments": [i % 4 * 14, i % 4 * 14 + 7]}
            for i, text in enumerate(["floor", "chair", "office chair", "table"] * 2)
        ]  # The validation scan lists every group twice, as scene0217_00 does.
        groups = groups if split == "val" else groups[:4]
        stem.with_suffix(".aggregation.json").write_text(json.dumps({"segGroups": groups}))
        stem.with_suffix(".txt").write_text("axisAlignment = 0 -1 0 5 1 0 0 0 0 0 1 0 0 0 0 1 \n")
    return source


@pytest.fixture
def write_objects(room):
    def write_objects(folder, names):
        folder.mkdir(parents=True)
        for part, name in enumerate(names):
            rows = np.hstack([room.xyz, room.rgb])[room.part == part]
            np.savetxt(folder / f"{name}.txt", rows, "%.3f %.3f %.3f %d %d %d")

    return write_objects


@pytest.fixture
def s3dis(source, write_objects):
    for name in ("Area_1/office_1", "Area_2/WC_1", "Area_5/office_19"):
        write_objects(
            source / name / "Annotations", ["ceiling_1", "chair_1", "chair_2", "stairs_1"]
        )
    (source / "Area_5/Area_5_alignmentAngle.txt").write_text("office_19 0\n")
    (source / "Area_5/office_19/Annotations/._chair_1.txt").write_bytes(b"\0\5\26\7")
    return source


@pytest.fixture
def stock_dataset():
    """Build the dataset of one of mmdet3d's own configs on another folder."""

    def build(config, loader, root, **changes):
        import mmdet3d
        from mmdet3d.registry import DATASETS
        from mmengine.registry import init_default_scope

        init_default_scope("mmdet3d")
        stock = Config.fromfile(Path(mmdet3d.__file__).parent / ".mim/configs" / config)
        return DATASETS.build({**stock[loader].dataset, "data_root": str(root), **changes})

    return build
