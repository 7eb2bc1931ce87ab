import pytest

from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import LabelSet, label_set


def test_scannet_and_s3dis_follow_mmdet3d():
    from mmdet3d.datasets import S3DISSegDataset, ScanNetSegDataset

    stock = ScanNetSegDataset.METAINFO
    scannet = label_set("scannet")
    assert scannet.class_ids == stock["seg_valid_class_ids"][2:]
    assert [name[:4] for name in scannet.classes] == [name[:4] for name in stock["classes"][2:]]
    assert label_set("s3dis").classes == S3DISSegDataset.METAINFO["classes"]


def test_scannet200_drops_wall_and_floor_by_name():
    labels = label_set("scannet200")
    assert len(labels.classes) == 198
    assert labels.classes[:2] == ("chair", "table")
    assert labels.class_ids[:2] == (2, 4)
    assert list(labels.class_ids) == sorted(labels.class_ids)
    assert labels.class_ids[labels.classes.index("ceiling")] in labels.non_object_ids
    assert {g: len(names) for g, names in labels.groups.items()} == dict(
        head=64, common=68, tail=66
    )


@pytest.mark.parametrize(
    "classes, ids", [("ab", (1,)), ("aa", (1, 2)), ("ab", (1, 1)), ("", ()), ("a", (-1,))]
)
def test_classes_and_ids_must_pair(classes, ids):
    with pytest.raises(InputError, match="distinct"):
        LabelSet(tuple(classes), ids)


def test_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="scannet, scannet200, s3dis"):
        label_set("ScanNet")
