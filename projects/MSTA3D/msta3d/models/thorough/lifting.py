"""From pictures to masks on superpoints."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_matrix, vstack

from msta3d.models.thorough.lifted_masks import LiftedMasks
from msta3d.rendering.splatting import sample
from msta3d.rendering.survey import Survey
from msta3d.structures.views import Picture

PROMPTS = 56
LEAST_SHARE = 6e-4  # A superpoint that fills less of a picture is not pointed at.
LEAST_QUALITY = 0.5


def lift(survey: Survey, pictures: Iterable[Picture], segmenter: Callable) -> LiftedMasks:
    """Point at superpoints in each picture, and give each mask those that it mostly covers.

    Args:
        survey: The scan.
        pictures: Of that scan.
        segmenter: As an `ImageSegmenter`.
    """
    count = len(survey.area)
    asked, nothing = np.zeros(count), csr_matrix((0, count))
    seen, masks, owners = [nothing], [nothing], []
    for picture in pictures:
        shown = picture.superpoints.ravel() + 1
        shares = np.bincount(shown, minlength=count + 1)[1:] / len(shown)
        urgency = shares**0.5 / (1 + asked) ** 2 * ((shares >= LEAST_SHARE) & ~survey.level)
        chosen = np.argsort(-urgency, kind="stable")[: min(PROMPTS, np.count_nonzero(urgency))]
        if not len(chosen):
            continue
        asked[chosen] += 1
        found, quality = segmenter(picture.image, _middles(picture.superpoints, chosen))
        members = _covered(found[quality >= LEAST_QUALITY], picture.superpoints, count)
        area = np.bincount(shown, picture.area.ravel(), count + 1)[1:]
        owners += [len(seen) - 1] * members.shape[0]
        seen.append(csr_matrix(np.minimum(area, survey.area)))
        masks.append(members.multiply(seen[-1]))
    tables = vstack(seen, "csr"), vstack(masks, "csr")
    return LiftedMasks(survey.area, *tables, np.array(owners, int))


def _middles(superpoints: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return where some superpoints of a picture are widest, (P, 2): x and y from 0 to 1."""
    lowest = ndimage.minimum_filter(superpoints, 3, mode="constant", cval=-1)
    width = ndimage.distance_transform_edt(lowest == ndimage.maximum_filter(superpoints, 3))
    pixels = np.array(ndimage.maximum_position(width, superpoints, chosen))
    return (pixels[:, ::-1] + 0.5) / len(superpoints)


def _covered(masks: np.ndarray, superpoints: np.ndarray, count: int) -> csr_matrix:
    """Return the distinct sets of superpoints, (D, S), that masks, (K, H, H), mostly cover."""
    side = masks.shape[1]
    places = (np.mgrid[:side, :side][::-1].reshape(2, -1).T + 0.5) / side
    ids = sample(superpoints, places)
    pixels = np.flatnonzero(ids >= 0)
    used, columns = np.unique(ids[pixels], return_inverse=True)
    table = csr_matrix((np.ones(len(pixels), np.float32), (pixels, columns)), (side**2, len(used)))
    covered = (masks.reshape(-1, side**2) - np.float32(0.5)) @ table > 0
    covered = np.unique(covered[covered.any(1)], axis=0)
    rows, columns = np.nonzero(covered)
    return csr_matrix((np.ones(len(rows)), (rows, used[columns])), (len(covered), count))
