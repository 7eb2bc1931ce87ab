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
    "six words": "Büro on the first floor, east\n" + text(),
    "prefixed colours": "x,y,z,color_r,color_g,color_b\n" + text(sep=","),
    "spaced colours": "Pos X;Pos Y;Pos Z;Colour Red;Colour Green;Colour Blue\n" + text(sep=";"),
    "ParaView": '"RGB:0","RGB:1","RGB:2","Points:0","Points:1","Points:2"\n'
    + text(RGB, XYZ, sep=","),
    "indexed colours": "x y z color[0] color[1] color[2]\n" + text(),
    "packed colour": "x y z rgb\n" + text(XYZ, RGB @ [[65536], [256], [1]]),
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
        ("a.xyz", [RGB, LABEL], "column_7"),
        ("a.xyz", [RGB, LABEL * 0 + 255], "column_7"),
        ("a.xyz", [LABEL, RGB], "column_4"),
        ("a.xyz", [LABEL, LABEL * 2, RGB], "column_4 column_5"),
        ("a.PTS", [LABEL, RGB], "intensity"),
    ],
)
def test_nameless_columns_are_told_apart_by_their_values(read, name, blocks, fields):
    scan = read(text(XYZ, *blocks), name)
    assert list(scan.fields) == fields.split()
    np.testing.assert_array_equal(scan.rgb, RGB if any(b is RGB for b in blocks) else None)


MILLIMETRES = RNG.integers(-3000, 3000, (150, 3))
NUMBERS = np.arange(151)[:, None]


@pytest.mark.parametrize(
    ("numbers", "xyz"),
    [
        (np.delete(NUMBERS, 50, 0), XYZ),
        (np.delete(NUMBERS, 50, 0), MILLIMETRES),
        (RNG.permutation(NUMBERS[1:]), MILLIMETRES),
        (NUMBERS[1:] * 10, XYZ),
        (NUMBERS[1:] % 40, XYZ),
        (np.char.add("P", NUMBERS[1:].astype(str)), XYZ),
    ],
)
@pytest.mark.parametrize("rest", [[], [RGB]])
def test_a_point_number_is_no_coordinate(read, numbers, xyz, rest):
    scan = read(text(numbers, xyz, *rest, sep=","))
    np.testing.assert_allclose(scan.xyz, xyz, rtol=0, atol=1e-8)
    np.testing.assert_equal(
        (scan.rgb, scan.fields), (RGB if rest else None, {"column_1": numbers[:, 0]})
    )


@pytest.mark.parametrize(
    "xyz",
    [
        MILLIMETRES[MILLIMETRES[:, 0].argsort()],
        np.array(list(np.ndindex(5, 3, 10)))[:, ::-1],
        np.c_[LABEL, XYZ[:, 1:]],
    ],
    ids=["sorted", "a grid", "slices"],
)
def test_a_whole_x_is_no_point_number(read, xyz):
    np.testing.assert_allclose(read(text(xyz, RGB / 255)).xyz, xyz, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "title", ["2024 05 12", "12 5 2024", "2024 11 12 14 30 59", "2024 5 1 Hall"]
)
@pytest.mark.parametrize("blocks", [[XYZ], [XYZ, RGB], [MILLIMETRES]])
@pytest.mark.parametrize("sep", " ,")
def test_a_date_above_the_points_is_a_title(read, title, blocks, sep):
    scan = read(f"Room 5\n{title.replace(' ', sep)}\n{text(*blocks, sep=sep)}")
    np.testing.assert_allclose(scan.xyz, blocks[0], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "content",
    ["2024 5 12 255 0 0\n9 9 9 0 0 0\n", "x y z\n2024 5 12\n9 9 9\n", "9 9 9\n2024 5 12\n"],
)
def test_a_point_that_looks_like_a_date_is_kept(read, content):
    assert sorted(read(content).xyz.tolist()) == [[9, 9, 9], [2024, 5, 12]]


@pytest.mark.parametrize(("mark", "decimal"), [",.", ".,", " ,", "'.", "\N{NO-BREAK SPACE},"])
@pytest.mark.parametrize(
    ("xyz", "digits"),
    [(MILLIMETRES, 0), (MILLIMETRES + 0.5, 1), (XYZ, 4), (np.r_[RGB, MILLIMETRES], 0)],
    ids=["whole", "fractions", "map", "late"],
)
def test_a_thousands_separator_is_named(read, xyz, digits, mark, decimal):
    content = "\n".join(";".join(f"{value:,.{digits}f}" for value in row) for row in xyz)
    with pytest.raises(InputError, match="thousands separator") as caught:
        read(content.translate(str.maketrans(",.", mark + decimal)))
    assert f"{mark!r} i" in str(caught.value)


@pytest.mark.parametrize("form", ["%g", "%.3f"])
def test_three_decimals_are_no_thousands(read, form):
    xyz = np.r_[MILLIMETRES / 1000 + (5, 500, 120), [[5, 500, 120]]]
    content = "\n".join(";".join(form % value for value in row) for row in xyz)
    np.testing.assert_allclose(read(content.replace(".", ",")).xyz, xyz, rtol=0, atol=1e-8)


@pytest.mark.parametrize("header", ["X [mm] Y [mm] Z [mm]", "x (mm),y (mm),z (mm)"])
def test_a_header_may_state_the_unit(read, header):
    assert read(f"{header}\n{text(MILLIMETRES)}").metres().tolist() == [0.001] * 3


@pytest.mark.parametrize("header", ["x y z", "Lat Lon Alt", "longitude latitude height", ""])
def test_longitude_and_latitude_are_refused_unless_the_unit_is_given(read, header):
    scale = (1, 1, 1e-3) if "l" in header else (1e-3 / 111_000, 1e-3 / 111_000, 1e-3)
    scan = read(f"{header}\n{text(MILLIMETRES * scale + (8.54, 47.37, 400))}")
    with pytest.raises(InputError, match="longitude and latitude"):
        scan.metres()
    assert scan.metres(0.01).tolist() == [0.01] * 3


def test_names_settle_the_columns(read):
    scan = read(text(XYZ, LABEL, RGB, LABEL), columns=[*"xyz_rgb", "label"])
    np.testing.assert_array_equal(scan.rgb, RGB)
    assert scan.fields["label"].dtype == np.int64
    assert {k: v.tolist() for k, v in scan.fields.items()} == {"label": LABEL[:, 0].tolist()}


def test_words_gaps_and_nan_rows_are_kept(read):
    scan = read('x,y,z,Class,Score\n1,2,3,"desk, big",\nnan,nan,nan,NA,0.5\n4,5,6,café\0,1\n')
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
        (text().encode("utf-16"), "not UTF-8"),
        (text().encode("utf-16-le"), "not UTF-8"),
        ("x;y;z;label\n0;0;0;Tür\n".encode("cp1252"), "not UTF-8"),
        (("x;y;z;label\n" + "0;0;0;a\n" * 99_000 + "0;0;0;Tür\n").encode("cp1252"), "not UTF-8"),
        ("600000000\n" + text(), "promises 600,000,000 points"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
