import numpy as np
import pytest

from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
XYZ = (RNG.normal(size=(150, 3)) + np.array([665187, 5648349, 0])).round(4)
RGB = RNG.integers(0, 256, (150, 3))
NORMALS = RNG.normal(size=(150, 3))
NORMALS /= np.linalg.norm(NORMALS, axis=1, keepdims=True)
LABEL = RNG.integers(0, 5, (150, 1))


def rows(*blocks, sep=" "):
    blocks = [block.tolist() for block in blocks or (XYZ, RGB)]
    return [sep.join(str(v) for part in row for v in part) for row in zip(*blocks, strict=True)]


def text(*blocks, sep=" "):
    return "\n".join(rows(*blocks, sep=sep)) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="scan.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_scan(tmp_path / name, **options)

    return read


SAVED = {
    "spaces": text(),
    "aligned": "  " + text(sep="   ").replace("\n", " \n  "),
    "tabs": text(sep="\t"),
    "commas": text(sep=","),
    "commas and spaces": text(sep=", "),
    "bars": text(sep="|"),
    "semicolons, decimal commas": text(sep=";").replace(".", ","),
    "spaces, decimal commas": text().replace(".", ","),
    "quoted decimal commas": "".join(f'"{r}"\n' for r in rows(sep='","')).replace(".", ","),
    "trailing separator": text(sep=",").replace("\n", ",\n"),
    "CloudCompare": "//X,Y,Z,R,G,B\n150\n" + text(sep=","),
    "savetxt header": "# x y z red green blue\n" + text(sep=","),
    "units": "X [m] Y [m] Z [m] R G B\n" + text(),
    "other order": "Blue;Green;Red;X;Y;Z\n" + text(RGB[:, ::-1], XYZ, sep=";"),
    "titles": 'Scan of 2024 01 02\nRoom 5" wide,,,,,\n\nx,y,z,r,g,b\n' + text(sep=","),
    "Excel": "\ufeffx,y,z,r,g,b\r\n" + text(sep=",").replace("\n", "\r\n") + ",,,,,\r\n",
    "blank rows": "\n" + text().replace("\n", "\n\n"),
    "comments": "# 1 2 3\n" + text() + "# end\n",
    "count line": "150\n" + text(),
    "two counted scans": "\n".join(["120", *rows()[:120], "30", *rows()[120:]]),
    "minus signs": text().replace("-", "\N{MINUS SIGN}"),
    "float colour": text(XYZ, RGB / 255),
    "16-bit colour": text(XYZ, RGB * 257),
    "Latin-1 title": "Büro\n".encode("latin-1") + text().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(read, form):
    scan = read(SAVED[form])
    np.testing.assert_allclose(scan.xyz, XYZ, rtol=0, atol=1e-8)
    np.testing.assert_array_equal(scan.rgb, RGB)
    assert not scan.fields


@pytest.mark.parametrize(
    ("name", "blocks", "fields"),
    [
        ("a.xyz", [NORMALS], "nx ny nz"),
        ("a.xyz", [np.abs(NORMALS)], "nx ny nz"),
        ("a.xyz", [NORMALS, RGB], "nx ny nz"),
        ("a.xyz", [RGB, NORMALS, LABEL], "nx ny nz column_10"),
        ("a.xyz", [LABEL / 7, RGB], "column_4"),
        ("a.xyz", [LABEL * 500, RGB], "column_4"),
        ("a.xyz", [LABEL], "column_4"),
        ("a.PTS", [LABEL, RGB], "intensity"),
    ],
)
def test_nameless_columns_are_told_apart_by_their_values(read, name, blocks, fields):
    scan = read(text(XYZ, *blocks), name)
    assert list(scan.fields) == fields.split()
    np.testing.assert_array_equal(scan.rgb, RGB if any(b is RGB for b in blocks) else None)


def test_a_doubtful_guess_warns_and_names_settle_it(read):
    with pytest.warns(UserWarning, match="took columns 4-6 for colour"):
        read(text(XYZ, RGB, LABEL))
    with pytest.warns(UserWarning, match="counts up"):
        read(text(np.arange(150)[:, None], XYZ))
    scan = read(text(XYZ, LABEL, RGB, LABEL), columns=[*"xyz_rgb", "label"])
    np.testing.assert_array_equal(scan.rgb, RGB)
    assert scan.fields["label"].dtype == np.int64
    assert {k: v.tolist() for k, v in scan.fields.items()} == {"label": LABEL[:, 0].tolist()}


def test_words_gaps_and_nan_rows_are_kept(read):
    scan = read('x,y,z,Class,Score\n1,2,3,"desk, big",\nnan,nan,nan,NA,0.5\n4,5,6,café,1\n')
    np.testing.assert_array_equal(scan.xyz, [[1, 2, 3], [np.nan] * 3, [4, 5, 6]])
    assert scan.fields["Class"].tolist() == ["desk, big", "NA", "café"]
    np.testing.assert_array_equal(scan.fields["Score"], [np.nan, 0.5, 1])


@pytest.mark.parametrize("sep", " ,")
@pytest.mark.parametrize("at", [0, 7, 149])
@pytest.mark.parametrize(
    "bad",
    ["1 2 3 4 5 18\x105", "1 2 3 4 5 18\x005", "1 2 3 4", "1 2 3 4 5 6 7", "n/a 2 3 4 5 6"],
)
def test_a_bad_line_is_named_and_skipped_only_on_request(read, bad, at, sep):
    lines = rows(sep=sep)
    lines[at] = bad.replace(" ", sep)
    content = "\n\n" + "\n".join(lines)
    with pytest.raises(InputError, match=rf"scan\.txt: line {at + 3} "):
        read(content)
    with pytest.warns(UserWarning, match=rf"scan\.txt: line {at + 3} .*skipped"):
        scan = read(content, skip_bad_rows=True)
    np.testing.assert_array_equal(scan.rgb, np.delete(RGB, at, axis=0))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("200\n" + text(), "promises 200 points"),
        ("100\n" + text(), "150 points, not 100"),
        ("x,y,z\n", "no row of three or more numbers"),
        ("x,y,z\n#N/A,2,3\n1,2,3\n", "line 2 has '#N/A'"),
        ("n/a,2,3\n1,2,3\n", "line 1 has 'n/a'"),
        ("x,y,z\n1,2,3\n1,,3\n", "line 3 has ''"),
        ("x y z name\n1 2 3 a\n1 2 3 b\n1 2 3\n", "line 4 should have 4"),
        ("id,a,b,c\n1,2,3,4\n", "names no x, y and z"),
        ("x y z\n1 2 3 4\n", "3 column names for 4"),
        ("x,y,z,a,a\n1,2,3,4,5\n", "two columns are named 'a'"),
        ("x,y,z,r,g,b\n1,2,3,-1,0,0\n", "colours run from -1"),
        (text().encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
