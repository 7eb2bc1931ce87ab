import numpy as np
import pytest

from msta3d.geometry.conditioning import condition
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room
from msta3d.visualization.viewer import shown_rows

RNG = np.random.default_rng(0)
XYZ = RNG.uniform(0, 3, (1001, 3))
RAMP = np.linspace(0, 1, 1001)
WHITE = np.full((1001, 3), 255, np.uint8)


@pytest.mark.parametrize("rgb", [None, WHITE])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("intensity", (RAMP * 65535).round().astype(np.uint16)),
        ("scalar_Intensity", RAMP * 4095 - 2048),
        ("Reflectance", np.r_[-np.inf, RAMP[1:-2], 1e9, np.inf]),
    ],
)
def test_an_intensity_on_any_scale_stands_for_missing_colour(rgb, name, values):
    scan = Scan(XYZ, rgb, fields={name: values})
    assert scan.colour_from == name and scan.rgb is rgb
    expected = 64 + 128 * ((RAMP - 0.01) / 0.98).clip(0, 1)
    np.testing.assert_allclose(scan.appearance(), np.c_[expected, expected, expected], atol=0.7)


@pytest.mark.parametrize(
    "fields",
    [
        dict(intensity=RAMP * 0),
        dict(intensity=RAMP * np.nan),
        dict(i=RAMP.astype(str)),
        dict(t=RAMP),
    ],
)
def test_other_fields_do_not(fields):
    scan = Scan(XYZ, fields=fields)
    assert scan.colour_from is None and scan.appearance() is None


def test_colour_comes_first():
    scan = Scan(XYZ, RNG.integers(0, 256, (1001, 3), np.uint8), fields=dict(intensity=RAMP))
    assert scan.colour_from == "colour" and scan.appearance() is scan.rgb


def test_hidden_points_change_nothing_for_the_model_and_are_not_shown():
    room = generate_room(7)
    intensity = room.rgb.mean(1)
    plain = condition(Scan(room.xyz, fields=dict(intensity=intensity)), "plain")
    hidden = np.arange(len(XYZ) + len(room)) < len(XYZ)
    fields = dict(intensity=np.r_[RAMP + 999, intensity])
    scan = Scan(np.r_[XYZ - 2, room.xyz], fields=fields, hidden=hidden)
    points = condition(scan, "scan")
    np.testing.assert_equal((points.xyz, points.rgb), (plain.xyz, plain.rgb))
    np.testing.assert_array_equal(points.rows, np.r_[[-1] * len(XYZ), plain.rows])
    assert np.corrcoef(plain.rgb[plain.rows, 0], intensity)[0, 1] > 0.99
    np.testing.assert_array_equal(shown_rows(scan, len(scan))[0], np.flatnonzero(~hidden))
    with pytest.raises(InputError, match="hides all"):
        condition(Scan(XYZ, hidden=np.ones(len(XYZ), bool)), "scan")
