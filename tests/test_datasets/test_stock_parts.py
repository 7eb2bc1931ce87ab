import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS
from mmdet3d.structures import DepthInstance3DBoxes, DepthPoints

from msta3d.datasets.transforms.per_point import follow_points, number_points
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.usefixtures("plugin")

PREFIX = dict(pts="points", pts_instance_mask="instance_mask", pts_semantic_mask="semantic_mask")
SHUFFLE, PACK = dict(type="PointShuffle"), dict(type="PackSuperpointInputs")
RANGE = dict(type="PointsRangeFilter", point_cloud_range=[-9, -9, 0.2, 9, 9, 1.2])
ELASTIC = dict(type="ElasticDistortion", fields=[])


def write_rows_as_red(results):
    results["points"].tensor[:, 3] = torch.arange(len(results["points"]))
    middle = results["points"].coord.mean(0).tolist()
    return results | dict(gt_bboxes_3d=DepthInstance3DBoxes([[*middle[:2], -1, 1, 1, 4, 0]]))


def same_groups(first, second):
    return len({*zip(first, second, strict=True)}) == len({*first}) == len({*second})


@pytest.mark.parametrize(
    "steps",
    [
        [SHUFFLE],
        [RANGE],
        [dict(type="PointSample", num_points=9000)],
        [dict(type="PointSample", num_points=200_000)],  # It repeats points.
        [dict(type="IndoorPatchPointSample", num_points=9000, use_normalized_coord=True), SHUFFLE],
        [dict(type="BackgroundPointsFilter", bbox_enlarge_range=1.0)],
        [SHUFFLE, ELASTIC, RANGE, dict(type="SuperpointCrop", max_points=3000), SHUFFLE],
        [RANGE, dict(type="AddSurfaceShape"), dict(type="FixedSizeSample", num_points=99), SHUFFLE],
    ],
    ids=lambda steps: "-".join(step["type"] for step in steps),
)
def test_stock_transforms_keep_every_array_in_step(tiny_config, rooms, steps):
    np.random.seed(0)
    cfg = tiny_config()

    def scene(steps):
        pipeline = [*cfg.load, write_rows_as_red, *steps, PACK]
        return DATASETS.build(dict(cfg.val_dataloader.dataset, pipeline=pipeline))[0]

    whole, packed = scene([])["data_samples"], scene(steps)
    points, sample = packed["inputs"]["points"], packed["data_samples"]
    rows = points[:, 3].long().numpy()
    assert rows.tolist() != list(range(len(whole.superpoints)))
    for scale, folder in ("fine", "super_points"), ("coarse", "super_points_coarse"):
        stored = np.fromfile(rooms / folder / "room_val_00000.bin", np.int64)
        assert same_groups(stored[rows].tolist(), sample.superpoints[scale].tolist())
    for key in ("pts_instance_mask", "pts_semantic_mask", "pts_object_mask"):
        np.testing.assert_array_equal(sample.eval_ann_info[key], whole.eval_ann_info[key][rows])
    np.testing.assert_array_equal(sample.eval_ann_info["file_rows"], rows)
    assert points.shape[1] == 6 + 3 * ("normalized" in str(steps)) + 10 * ("Shape" in str(steps))
    assert ELASTIC not in steps or sample.grid_xyz.equal(points[:, :3])


def test_shuffling_changes_no_target_and_no_input(tiny_config):
    cfg, add = tiny_config(), dict(type="AddHeightAndSlope")
    plain, shuffled = (
        DATASETS.build(dict(cfg.val_dataloader.dataset, pipeline=[*cfg.load, *steps, PACK]))[0]
        for steps in ([add], [SHUFFLE, add])
    )
    rows = shuffled["data_samples"].eval_ann_info["file_rows"]
    torch.testing.assert_close(shuffled["inputs"]["points"], plain["inputs"]["points"][rows])
    first, second = (scene["data_samples"].gt_instances_3d for scene in (plain, shuffled))
    assert first.superpoint_masks.sum() > 100
    assert first.superpoint_masks.equal(second.superpoint_masks)


def test_rows_beyond_what_float32_counts_stay_apart():
    size = 2**24 + 2
    ids = np.broadcast_to(np.arange(size, dtype=np.int32), (2, size)).T
    results = dict(points=DepthPoints(torch.zeros(size, 1), 1), superpoints=ids)
    number_points(results)
    results["points"] = results["points"][size - 3 :]
    follow_points(results)
    assert results["superpoints"][:, 0].tolist() == [size - 3, size - 2, size - 1]


def test_a_transform_that_changes_the_row_numbers_is_refused(tiny_config):
    def scale(results):
        results["points"].tensor[:, 3:] /= 255
        return results

    cfg = tiny_config()
    dataset = DATASETS.build(dict(cfg.val_dataloader.dataset, pipeline=[*cfg.load, scale, PACK]))
    with pytest.raises(InputError, match="changed column 6"):
        dataset[0]


@pytest.mark.parametrize("mapping", ["PointSegClassMapping", "InstanceClassMapping"])
@pytest.mark.parametrize(
    ("kind", "name", "key", "file"),
    [
        ("ScanNetInstanceSegDataset", "scannet", "ann_file", "scannet_infos_val.pkl"),
        ("ScanNetDataset", "scannet", "ann_file", "scannet_infos_val.pkl"),
        ("S3DISSegDataset", "s3dis", "ann_files", "s3dis_infos_Area_5.pkl"),
        ("S3DISDataset", "s3dis", "ann_file", "s3dis_infos_Area_5.pkl"),
    ],
)
def test_stock_datasets_give_the_targets_that_ours_gives(
    tiny_config, beside_data, kind, name, key, file, mapping
):
    load, classes = tiny_config().load, DATASETS.get(kind).METAINFO["classes"]
    common = dict(data_root=f"data/{name}", test_mode=True)
    stock = dict(common, type=kind, metainfo=dict(classes=classes), data_prefix=PREFIX)
    stock |= {key: file, "pipeline": [*load[:2], dict(type=mapping), load[3], PACK]}
    ours = dict(common, type="SuperpointInstanceDataset", ann_file=file, label_set=name)
    ours.update(pipeline=[*load, PACK], metainfo=dict(classes=classes) if name == "s3dis" else None)
    found, wanted = (DATASETS.build(settings)[0]["data_samples"] for settings in (stock, ours))
    assert found.superpoints.coarse.equal(wanted.superpoints.coarse)
    assert len(wanted.gt_instances_3d)
    for field, values in wanted.gt_instances_3d.items():
        assert found.gt_instances_3d[field].equal(values)
