"""All metrics together under mmengine's own test loop, on one rank and on two."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner

import msta3d.plugin  # noqa: F401
from msta3d.apis.folds import average_folds


class Scenes(list):
    metainfo = dict(classes=("a", "b", "c"), class_ids=(3, 4, 5), groups=dict(head=("a", "b")))
    metainfo["seg_valid_class_ids"] = metainfo["class_ids"]


class Replay(BaseModel):
    """Returns its input, which already holds the predictions."""

    def forward(self):
        raise NotImplementedError

    def test_step(self, data):
        return data


def run_test_loop(scenes, work_dir):
    Runner(
        Replay(),
        str(work_dir),
        test_dataloader=dict(
            dataset=Scenes(scenes),
            batch_size=2,
            sampler=dict(type="DefaultSampler", shuffle=False),
            collate_fn=list,
        ),
        test_evaluator=[
            dict(type="OverlapInstanceSegMetric", classwise=True),
            dict(type="OverlapInstanceSegMetric", class_agnostic=True),
            dict(type="CoverageMetric"),
            dict(type="InstanceBoxMetric"),
            dict(type="ScanNetSubmission"),
        ],
        test_cfg={},
        default_scope="mmdet3d",
        log_level="ERROR",
    ).test()


def read_outputs(work_dir):
    (path,) = work_dir.glob("*/submission.zip")
    with ZipFile(path) as archive:
        files = [(name, archive.read(name)) for name in archive.namelist()]
    return average_folds([work_dir]).means, files


@pytest.mark.slow
def test_two_ranks_equal_one_on_an_odd_number_of_scenes(random_sample, tmp_path):
    (tmp_path / "scenes.pkl").write_bytes(pickle.dumps([random_sample(i) for i in range(5)]))
    ranks = [
        subprocess.Popen(
            [sys.executable, __file__, str(rank)],
            cwd=tmp_path,
            env=dict(os.environ, CUDA_VISIBLE_DEVICES=""),
        )
        for rank in range(2)
    ]
    try:
        assert all(rank.wait(300) == 0 for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    metrics, files = read_outputs(tmp_path / "one")
    assert {"AP", "head_AP", "AP/a", "agnostic_AP", "mCov", "box/mAP_0.25"} < set(metrics)
    assert 0 < metrics["AP"] < 1 and len(files) == 5 * 26
    assert read_outputs(tmp_path / "two") == (metrics, files)


if __name__ == "__main__":
    rank, scenes = int(sys.argv[1]), pickle.loads(Path("scenes.pkl").read_bytes())
    if rank == 0:
        run_test_loop(scenes, "one")
    store = Path("rendezvous").absolute().as_uri()
    torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    run_test_loop(scenes, "two")
    torch.distributed.destroy_process_group()
