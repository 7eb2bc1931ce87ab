import os
import pickle

import numpy as np
import pytest

from msta3d.fileio.infos import FORMAT_VERSION, VERSION_KEY, read_infos, write_infos
from msta3d.structures.errors import InputError


def test_round_trip_adds_the_version(tmp_path):
    write_infos(tmp_path / "a.pkl", {"metainfo": {"a": 1}, "data_list": [{"b": [0.5]}]})
    expected = {"metainfo": {"a": 1, VERSION_KEY: FORMAT_VERSION}, "data_list": [{"b": [0.5]}]}
    assert read_infos(tmp_path / "a.pkl") == expected
    assert pickle.loads((tmp_path / "a.pkl").read_bytes()) == expected


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_reads_the_numpy_values_that_converters_leave(tmp_path, protocol):
    infos = {"metainfo": {}, "data_list": [{"label": np.int64(3), "matrix": np.eye(4)}]}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(infos, protocol))
    (entry,) = read_infos(tmp_path / "a.pkl")["data_list"]
    assert entry["label"] == 3
    assert (entry["matrix"] == np.eye(4)).all()


def test_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"metainfo": {}, "data_list": [MakesFolder()]}))
    with pytest.raises(InputError, match="mkdir, which is not plain data"):
        read_infos(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "not a readable"),
        (pickle.dumps({"metainfo": {}, "data_list": []})[:-5], "not a readable"),
        (pickle.dumps([{"pts_path": "a.bin"}]), "update_infos_to_v2"),
        (pickle.dumps({"metainfo": {VERSION_KEY: 99}, "data_list": []}), "format version 99"),
    ],
    ids=["empty", "truncated", "old", "new"],
)
def test_unusable_file_is_named(tmp_path, content, cause):
    (tmp_path / "a.pkl").write_bytes(content)
    with pytest.raises(InputError, match=f"a.pkl: .*{cause}"):
        read_infos(tmp_path / "a.pkl")
