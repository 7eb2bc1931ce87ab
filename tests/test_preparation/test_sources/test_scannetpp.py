import json
import shutil

import numpy as np
import pytest
from scipy.spatial import Delaunay


@pytest.fixture
def release(source, room, write_ply):
    """Three scenes, each with eight segments of 150 vertices, in groups that overlap."""
    texts = {
        "metadata/semantic_benchmark/top100.txt": "wall\nfloor\ntable\noffice chair\nbook\nrug\n",
        "metadata/semantic_benchmark/top100_instance.txt": "book\r\ntable\r\noffice chair\r\nrug",
        "metadata/semantic_benchmark/map_benchmark.csv": (
            "class,count,semantic_map_to,instance_map_to\n"
            "table,9,,\ndining table,3,table,table\nbooks,2,book,None\nrug,1,,None\n"
        ),
        "splits/nvs_sem_train.txt": "0a5c013435\nabsent\n",
        "splits/nvs_sem_val.txt": "7b6477cb95\n",
        "splits/sem_test.txt": "f00bd5fa8a\n",
    }
    groups = [
        ("floor", [0, 1]),
        ("book", [2]),
        ("dining table", [2, 3, 4]),
        ("gnome", [3]),
        ("book", [4]),
        ("office chair", [5]),
        ("books", [6]),
        ("rug", [7]),
    ]
    annotations = [dict(objectId=2 * i, label=g[0], segments=g[1]) for i, g in enumerate(groups)]
    faces = Delaunay(room.xyz[:, :2]).simplices
    for name in "0a5c013435", "7b6477cb95", "f00bd5fa8a":
        scans = f"data/{name}/scans"
        write_ply(source / scans / "mesh_aligned_0.05.ply", room.xyz.astype("f4"), room.rgb, faces)
        texts[f"{scans}/segments.json"] = json.dumps(
            dict(segIndices=[i // 150 for i in range(1200)])
        )
        texts[f"{scans}/segments_anno.json"] = json.dumps(dict(segGroups=annotations))
    for name, text in texts.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    return source


def test_labels_are_renamed_and_the_smallest_object_wins(run, release, out, room):
    assert "Missing 1 scenes of nvs_sem_train.txt" in run("prepare", "scannetpp", release, out.root)
    name = "7b6477cb95"
    assert (out.points(name) == np.c_[room.xyz, room.rgb].astype("f4")).all()
    assert (out.ids("semantic_mask", name) == np.repeat([2, 2, 5, 3, 5, 4, 0, 0], 150)).all()
    assert (out.ids("instance_mask", name) == np.repeat([1, 1, 3, 5, 9, 11, 0, 0], 150)).all()
    config = out.config()
    assert config.metainfo.classes == ["book", "table", "office chair", "rug"]
    assert config.metainfo.structure_ids == dict(wall=1, floor=2)
    assert (config.metainfo.class_ids, config.model.decoder.num_classes) == ([5, 3, 4, 6], 4)
    assert out.names(config.train_dataloader.dataset.ann_file[:-4]) == ["0a5c013435"]
    assert out.names(config.test_dataloader.dataset.ann_file[:-4]) == [name]

    assert "0 written" in run("prepare", "scannetpp", release, out.root)
    (release / "metadata/semantic_benchmark/map_benchmark.csv").write_text("class,instance_map_to")
    run("prepare", "scannetpp", release, out.root)
    assert (out.ids("semantic_mask", name) == np.repeat([2, 2, 5, 0, 5, 4, 0, 6], 150)).all()


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("metadata", None, "top100.txt: No such file"),
        ("data", None, "no data/SCENE/scans/"),
        ("metadata/semantic_benchmark/top100.txt", "book\ntable\nrug", "lacks office chair"),
        ("metadata/semantic_benchmark/map_benchmark.csv", "a,b", "not a table of 'class'"),
        ("data/7b6477cb95/scans/segments.json", '{"segIndices": [0]}', "1 segment ids for 1200"),
    ],
)
def test_a_damaged_release_is_named(run, release, out, name, text, message):
    if text is None:
        shutil.rmtree(release / name)
    else:
        (release / name).write_text(text)
    assert message in run("prepare", "scannetpp", release, out.root, code=1)
