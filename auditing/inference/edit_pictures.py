"""What an audit's page shows of the edits: examples, the images that were passed over, and the worst flips."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.groupings import Grouping
from cuvbench.core.images.originals import Images, evenly_spaced
from cuvbench.core.results.pictures import Strip
from cuvbench.evaluation.edit_log import EditLog
from cuvbench.evaluation.editor import Editor
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.pictures import draw_strip, worst_flips
from cuvbench.evaluation.tally import Integers

_EXAMPLES, _FLIPS = 4, 8


def spread(places: Integers) -> Integers:
    """A few from all over, chosen without regard to how they look."""
    return places[evenly_spaced(len(places), _EXAMPLES)]


def example(editor: Editor, plan: EditPlan, log: EditLog, at: int, pictures: Sequence[Tensor]) -> Strip:
    name, row = plan.attribute, plan.rows[at]
    attribute, had = editor.attributes.schema[name], editor.attributes.values[name][row]
    edited = f"edited: {attribute.words(name, plan.values[at])}" if log.made[at] else "not counted"
    captions = [f"original: {attribute.words(name, had)}", edited, "placebo"]
    return draw_strip(editor.images.name(row), pictures, captions[: len(pictures)])


def passed_over(images: Images, reasons: NDArray[np.object_]) -> dict[str, list[Strip]]:
    shelves = {}
    for reason in filter(None, np.unique(reasons)):
        some = spread(np.flatnonzero(reasons == reason))
        named = zip(map(images.name, some), images.take(some).views(), strict=True)
        shelves[f"Not edited, because {reason}"] = [draw_strip(name, [image], ["original"]) for name, image in named]
    return shelves


def flips(
    subject: Subject, grouping: Grouping, editor: Editor, redraw: Callable[[Integers], Iterable[list[Tensor]]]
) -> list[Strip]:
    """`redraw` gives the originals and the edits at these places among the subject's pairs."""
    pairs = subject.pairs[grouping.name]

    def fetch(chosen: Integers) -> Iterator[tuple[str, Tensor, Tensor]]:
        for row, (original, edit) in zip(pairs.sources[chosen], redraw(chosen), strict=True):
            yield editor.images.name(row), original, edit

    assert grouping.selection
    return list(worst_flips(Consistency(subject.predictions, pairs), _FLIPS, editor.label, grouping.selection, fetch))
