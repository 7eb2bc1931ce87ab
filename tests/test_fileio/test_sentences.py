import gzip
import json

import pytest

from msta3d.fileio.rescans import read_rescans
from msta3d.fileio.sentences import read_sentences
from msta3d.structures.errors import InputError

EXPECTED = [dict(scan="s", text="the café, left", kind="sr3d", target=5, anchors=[2, 13])]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('scan_id,target_id,utterance,anchor_ids\ns,4,"the café, left","[1, 12]"\n', "utf-8"),
        (
            "Mine\n\nScan ID;Utterance;Target ID;anchor_ids\r\n;;;\r\ns;the café, left;4,0;[1, 12]",
            "utf-8-sig",
        ),
        (
            "scan_id\ttarget_id\tutterance\tanchor_ids\ns\t4\t the  café, left\t[1, 12]\n\n",
            "utf-8",
        ),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "Sr3D.csv").write_bytes(text.encode(encoding))
    assert read_sentences(tmp_path / "Sr3D.csv") == EXPECTED


def test_scanrefer_counts_objects_from_one_and_null_is_nothing(tmp_path):
    records = [dict(scene_id="s", object_id=value, description="it") for value in ("0", 7, None)]
    (tmp_path / "a.json").write_text(json.dumps(records))
    assert [s["target"] for s in read_sentences(tmp_path / "a.json")] == [1, 8, None]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "scan_id,utterance\ns,it", "no line names the columns"),
        ("a.csv", "scan_id,target_id,utterance\ns,1,it, there", "line 2 has more cells"),
        ("a.csv", "scan_id,target_id,utterance\ns,1.5,it", "line 2: the target_id '1.5'"),
        ("a.csv", "scan_id,target_id,utterance\ns,1, ", "line 2 has no text in utterance"),
        ("a.csv", "scan_id,target_id,utterance\n", "holds no sentence"),
        ("a.json", '[{"scene_id": "s"}]', "record 1 has no object_id"),
        ("a.csv", "scan_id,target_id,utterance\ns,1,café", "not UTF-8"),
        ("a.json", "[{]", "not valid JSON"),
        ("a.json", "{}", "not a list of records"),
    ],
)
def test_bad_sentences_name_their_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "cp1252")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_sentences(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "count"), [("scanrefer.json", 17), ("nr3d.csv", 21), ("sr3d.csv", 86)]
)
def test_the_real_files_agree_with_their_summary(real_data, name, count):
    listed = json.loads(gzip.decompress((real_data / "referring/sentences.json.gz").read_bytes()))
    known = {
        (r["dataset"], r["scan_id"], r["instance"], " ".join(r["text"].split())) for r in listed
    }
    read = [
        (s["kind"], s["scan"], s["target"], s["text"])
        for s in read_sentences(real_data / "referring" / name)
    ]
    assert len(read) == count and set(read) <= known


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (dict(format_version=2, rooms=[]), "format version 2"),
        (dict(rooms=["a", "b"]), "not laid out"),
        (dict(rooms=[["a"], ["a"]]), "a is there twice"),
        (dict(rooms=[[dict(scan="a", ids={"x": 1})]]), "the id 'x'"),
        (dict(rooms=[[dict(scan="a", id={"1": 1})]]), "unknown key 'id'"),
    ],
)
def test_bad_rescans_name_their_cause(tmp_path, stored, message):
    (tmp_path / "r.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=message):
        read_rescans(tmp_path / "r.json")
