import numpy as np
import trimesh

from msta3d.synthetic.varied.rescans import generate_rescan


def objects(scan, rescan):
    """Each well-seen object's centre, colour and class, by lasting id."""
    masks = {track: scan.fields["instance"] == i for i, track in rescan["ids"].items() if i}
    return {
        track: (scan.xyz[mask].mean(0), scan.rgb[mask].mean(0), scan.fields["semantic"][mask][0])
        for track, mask in masks.items()
        if mask.sum() > 150 and scan.fields["semantic"][mask][0] > 2
    }


def test_a_rescan_keeps_colours_and_handedness_and_moves_what_it_says():
    moves = 0
    for seed in range(3):
        visits = [generate_rescan([seed, 0, 0], visit) for visit in (0, 1)]
        (first, second), moved = (objects(*visit) for visit in visits), visits[1][1]["moved"]
        both = sorted(first.keys() & second.keys())
        assert visits[0][1]["ids"] != visits[1][1]["ids"]
        assert all(first[k][2] == second[k][2] for k in both)
        colours = (np.ravel([scan[k][1] for k in both]) for scan in (first, second))
        assert np.corrcoef(*colours)[0, 1] > 0.8
        a, b = (np.array([scan[k][0] for k in both]) for scan in (first, second))
        still = ~np.isin(both, moved)
        matrix = trimesh.registration.procrustes(a[still], b[still], reflection=False, scale=False)[
            0
        ]
        gaps = np.linalg.norm(trimesh.transform_points(a, matrix) - b, axis=1)
        assert matrix[2, 2] > 0.9 and np.median(gaps[still]) < 0.15 and (gaps[~still] > 0.3).all()
        moves += (~still).sum()
    assert moves
