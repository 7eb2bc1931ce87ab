import pytest

from msta3d.fileio.names import read_names
from msta3d.structures.errors import InputError

NAMES = ("chair", "trash can", "椅子")


@pytest.mark.parametrize(
    "given",
    ["chair,trash can,椅子", " chair ; trash  can,, 椅子,", "chair、trash can\n椅子", NAMES],
)
def test_typed_names(given):
    assert read_names(given) == NAMES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "file, text",
    [
        ("a.txt", "# mine\r\nchair\r\n\r\n trash can,\r\n椅子"),
        ("a.TXT", "chair, trash can, 椅子\n"),
        ("a.csv", 'My objects\n\nid;Label;Name\n1;4;chair\n;;\n2;5;"trash\ncan"\n3;6;椅子\n'),
        ("a.names", "Class\nchair\ntrash can\n椅子\n"),
        ("a.json", '["chair", "trash can", "椅子"]'),
    ],
)
def test_saved_names(tmp_path, file, text, encoding):
    (tmp_path / file).write_bytes(text.encode(encoding))
    assert read_names(str(tmp_path / file)) == NAMES


@pytest.mark.parametrize(
    "text, names",
    [
        ('sofa\nscreen (on a wall, 55")\n', ("sofa", 'screen (on a wall, 55")')),
        ('"bin, tall"\n"tv; 55"""\n', ("bin, tall", 'tv; 55"')),
        ("sofa\nlabel, printed\nbin\n", ("sofa", "label, printed", "bin")),
        ("Mine\nname\nbin, tall\nsofa\n", ("bin, tall", "sofa")),
        ("id;name\n1;bin, tall\n", ("bin, tall",)),
    ],
)
def test_a_name_may_hold_a_separator(tmp_path, text, names):
    (tmp_path / "a.txt").write_text(text)
    assert read_names(tmp_path / "a.txt") == names


def test_what_only_looks_like_a_file_or_a_header_is_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chair").write_text("box\nlabel\nbin")
    assert read_names("chair") == ("chair",) and read_names("./chair") == ("box", "label", "bin")
    assert read_names('tv/monitor,"bin, tall"') == ("tv/monitor", "bin, tall")
    assert len(read_names("ScanNet200")) == 198


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "no name"),
        (b"bin\nBin", "twice"),
        (b"1,chair\n2,table", "which of"),
        (b"id\n1\n2", "a number"),
        (b"caf\xe9 table", "UTF-8"),
        ("chair".encode("utf-16"), "UTF-8"),
        (b"id,name\n", "no name"),
        (b"id,name\n1,bin, tall", "line 2 has more cells"),
        (None, "No such file"),
    ],
)
def test_unclear_files_are_refused(tmp_path, data, cause):
    if data is not None:
        (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(InputError, match=rf"a\.txt: .*{cause}"):
        read_names(str(tmp_path / "a.txt"))
