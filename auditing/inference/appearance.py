"""What `--explore` measures on the images themselves. No label and no answer goes into it."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, pad

from cuvbench.auditing.exploring import Explorer
from cuvbench.auditing.inference.images import Location
from cuvbench.auditing.inference.likeness import measure_likeness
from cuvbench.auditing.inference.skin import measure_skin_tone
from cuvbench.auditing.phrases import read_phrases
from cuvbench.auditing.spec import AuditSpec
from cuvbench.core.errors import InputError
from cuvbench.core.faces.skin import CAVEAT, SKIN_TONE
from cuvbench.core.images import resize, with_channels
from cuvbench.core.images.originals import Images, evenly_spaced
from cuvbench.core.progress import progress_bars
from cuvbench.core.results.pictures import Strip
from cuvbench.core.runtime import Runtime, running
from cuvbench.core.tables import Table
from cuvbench.evaluation.pictures import draw_strip
from cuvbench.evaluation.tally import Integers

_SIDE, _CLUSTERS, _IN_A_CLUSTER, _COMPONENTS = 256, 12, 60, 16
_FACES_TRIED = 20
_TOO_DARK = 0.2  # in a darker photograph any skin looks dark, and a failure for lack of light would be blamed on it


def explorer_of(table: Table, positions: Integers, location: Location, spec: AuditSpec) -> Explorer:
    """Measure the images of `table`, whose rows are at these rising `positions` in the whole table."""
    pictures = not spec.no_images
    try:
        images = location.images(table, positions)
    except InputError as error:  # a table of predictions often names files that are not at hand
        if spec.describe:
            raise
        why = error if pictures else "They could not be found. Without --no-images, this note says which."
        return Explorer(pictures, notes=[f"Only the table was searched, and not the images. {why}"])
    with progress_bars(True) as progress, running(Runtime(progress=progress)):
        likeness = None
        if spec.describe:
            phrases = read_phrases(spec.words)
            likeness = pd.DataFrame(measure_likeness(images, phrases, spec), positions, phrases)
        measured = _measure(images, spec.seed)
        tried = images.take(evenly_spaced(len(images), _FACES_TRIED))
        if not table.has(SKIN_TONE) and np.isfinite(measure_skin_tone(tried)[0]).mean() >= 0.5:
            measured[SKIN_TONE] = np.where(measured.image_brightness < _TOO_DARK, np.nan, measure_skin_tone(images)[0])

    def show(rows: Integers, captions: list[str]) -> Strip:
        shown = images.take(np.searchsorted(positions, rows))
        return draw_strip("Some of its mistakes there", list(shown.views()), captions)

    measured = measured.drop(columns=[name for name in measured if table.has(name)]).set_axis(positions)
    notes = [CAVEAT] if SKIN_TONE in measured else []
    return Explorer(pictures, measured, show if pictures else None, notes, likeness=likeness)


def _measure(images: Images, seed: int) -> pd.DataFrame:
    numbers, looks = np.empty((len(images), 4)), np.empty((len(images), 5 * 4 * 4), np.float32)
    for row, image in enumerate(images.views("Measuring images")):
        scale = min(1.0, _SIDE / max(image.shape[1:]))
        small = with_channels(resize(image, [max(2, round(side * scale)) for side in image.shape[1:]]), 3) / 255
        grey = with_channels(small, 1)
        numbers[row] = grey.mean(), grey.std(), _blur(grey), min(image.shape[1:])
        slopes = [4 * grey.diff(dim=axis).abs() for axis in (1, 2)]
        looks[row] = torch.cat([adaptive_avg_pool2d(maps, 4).flatten() for maps in (small, *slopes)])
    measured = pd.DataFrame(
        numbers.round(3), columns=["image_brightness", "image_contrast", "image_blur", "image_size"]
    )
    if (count := min(_CLUSTERS, len(np.unique(looks, axis=0)) // _IN_A_CLUSTER)) > 1:
        from sklearn.cluster import KMeans  # only --explore waits for scikit-learn
        from sklearn.decomposition import PCA

        reduced = PCA(_COMPONENTS, random_state=seed).fit_transform(looks)
        measured["image_cluster"] = KMeans(count, random_state=seed).fit_predict(reduced) + 1
    return measured


def _blur(grey: Tensor) -> float:
    """The share of the differences between neighbouring pixels that survives blurring (Crété-Roffet et al., 2007)."""
    shares = []
    for axis, window in ((1, (9, 1)), (2, (1, 9))):
        blurred = avg_pool2d(pad(grey, (window[1] // 2,) * 2 + (window[0] // 2,) * 2, "replicate"), window, 1)
        sharp, soft = (image.diff(dim=axis).abs() for image in (grey, blurred))
        shares.append(float((torch.minimum(sharp, soft).sum() + 1e-6) / (sharp.sum() + 1e-6)))
    return max(shares)
