import laspy
import numpy as np
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct, WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from msta3d.fileio.scans import read_scan

FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937


def wkt(name):
    return WktCoordinateSystemVlr(CRS(name).to_wkt("WKT1_GDAL"))


def keys(values):
    record = GeoKeyDirectoryVlr()
    record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in values.items()]
    record.geo_keys_header.number_of_keys = len(values)
    return record


def unit(path, *records, extended=False):
    las = laspy.create(point_format=6)
    las.x = las.y = las.z = np.arange(3.0)
    setattr(las, "evlrs" if extended else "vlrs", VLRList(records))
    las.write(path / "scan.las")
    return read_scan(path / "scan.las").unit


@pytest.mark.parametrize(
    ("record", "plan", "height"),
    [
        (wkt("EPSG:32633"), 1, 1),
        (wkt("EPSG:2263"), SURVEY_FOOT, SURVEY_FOOT),
        (wkt("EPSG:2263+5703"), SURVEY_FOOT, 1),
        (wkt("EPSG:4326+5703"), np.nan, 1),
        (keys({3072: 2992}), FOOT, FOOT),
        (keys({3072: 32633, 4096: 6360}), 1, SURVEY_FOOT),
        (keys({3072: 32633, 4096: 5103}), 1, 1),
        (keys({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002, 4099: 9001}), FOOT, 1),
    ],
)
def test_the_unit_comes_from_the_coordinate_system(tmp_path, record, plan, height):
    np.testing.assert_allclose(unit(tmp_path, record), (plan, plan, height))


def test_extended_absent_and_unreadable_systems(tmp_path):
    assert unit(tmp_path, wkt("EPSG:2992"), extended=True) == (FOOT,) * 3
    assert unit(tmp_path) is None
    assert unit(tmp_path, keys({1024: 1, 2048: 4269, 3072: 32767})) is None
    with pytest.warns(UserWarning, match="unit is unknown"):
        assert unit(tmp_path, WktCoordinateSystemVlr("nonsense")) is None
