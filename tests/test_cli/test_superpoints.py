import numpy as np
import pytest
from click.testing import CliRunner

from msta3d.cli.main import main
from msta3d.ops.superpoints.segment import compute_superpoints


def run(*arguments):
    return CliRunner().invoke(main, ["superpoints", *map(str, arguments)])


def saved(path):
    with np.load(path) as arrays:
        assert arrays["format_version"] == 1
        return np.stack([arrays["fine"], arrays["coarse"]], 1)


@pytest.fixture
def cloud():
    """A floor that is half red, with one position missing."""
    xyz = np.random.default_rng(0).random((2000, 3)) * (2, 2, 0)
    rgb = np.where(xyz[:, :1] > 0.7, (200, 0, 0), 90).astype(np.uint8)
    xyz[7] = np.nan
    return xyz, rgb


def test_ids_follow_the_file_and_its_named_columns(tmp_path, cloud):
    xyz, rgb = cloud
    np.save(tmp_path / "scan.npy", np.c_[rgb, xyz])
    out = tmp_path / "new" / "ids.NPZ"
    result = run(tmp_path / "scan.npy", "--out", out, "--columns", "r,g,b,x,y,z")
    assert result.exit_code == 0, result.output
    assert "2,000 points" in result.output
    assert np.array_equal(saved(out), compute_superpoints(xyz, rgb))
    assert (saved(out)[7] == -1).all()
    assert list(out.parent.glob("[!.]*")) == [out]


def test_faces_are_used(tmp_path):
    """Two strips lie a millimetre apart, so only their faces tell them apart."""
    lines = [f"v {i // 2 / 50} {i % 2 / 50} {z}" for z in (0, 0.001) for i in range(30)]
    lines += [f"f {i} {i + 1} {i + 2}" for first in (1, 31) for i in range(first, first + 28)]
    (tmp_path / "scan.obj").write_text("\n".join(lines))
    assert run(tmp_path / "scan.obj", "--out", tmp_path / "ids.npz").exit_code == 0
    fine = saved(tmp_path / "ids.npz")[:, 0]
    assert len({*fine[:30]}) == len({*fine[30:]}) == 1
    assert fine[0] != fine[30]


@pytest.mark.parametrize(
    ("scan", "out", "cause"),
    [
        ("scan.npz", "scan.npz", "the scan itself"),
        ("scan.npz", "folder/../scan.npz", "the scan itself"),
        ("scan.npz", "ids.ply", "ends in .npz"),
        ("missing.ply", "ids.npz", "missing.ply"),
    ],
)
def test_bad_paths_get_one_line_and_change_nothing(tmp_path, cloud, scan, out, cause):
    np.savez(tmp_path / "scan.npz", xyz=cloud[0])
    (tmp_path / "folder").mkdir()
    before = (tmp_path / "scan.npz").read_bytes()
    result = run(tmp_path / scan, "--out", tmp_path / out)
    assert result.exit_code == 1
    assert cause in result.output
    assert len(result.output.splitlines()) == 1
    assert (tmp_path / "scan.npz").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"scan.npz", "folder"}
