"""Where in the picture each gap comes from: a bar of its parts or a map of its cells, and the table of all labels."""

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.audit import Audit, Explanation
from cuvbench.core.results.pictures import Strip
from cuvbench.reports.audit.cells import count_cell, interval
from cuvbench.reports.document import Block, Cell, Column, Gallery, Grid, HeatMap, Notes, Part, Row, SplitBar, filled

PARTS = "Where the gaps come from"
FIRST_PICTURES = 2
"""How many examples the first screen shows."""
_MOST_ROWS, _MOST_DRAWN = 40, 6
_POINTS = describe("eo")
_NAMES = {"inside": "Inside", "tone": "Colour", "outside": "Outside"}
_SIDES = ("inside", "outside")
_OUTLINED = "The region is outlined on the originals. Swapped images are never shown, as they can join two real people."
_HOW = (
    "A region of one real image was set into another of the same label, both within each group and across the two. "
    "The parts are what the region's origin and what its surroundings' origin do to the model's answers."
)
_CAUTION = (
    "No part is the attribute's own effect: the outside includes the light and the place, and the inside holds all "
    "else in which the groups differ there."
)
_BRIEFLY = "No part is the attribute's own effect."
_OF_COLOUR = " The colour of a face comes from the skin and from the light alike."
_OF_CELLS = (
    "Each cell was taken from another real image of the same label, of the same group and of the other. A cell is "
    "coloured only where the data shows that its origin moves the model's score."
)


def foremost(audit: Audit, model: str) -> list[Explanation]:
    """Those of one model, with the largest of the gaps that are shown first."""
    own = [one for one in audit.explanations if one.model == model]
    return sorted(own, key=lambda one: (not one.gap_shown, -(one.gap or 0)))


def answer(audit: Audit, model: str) -> str:
    """The largest gap's sentence, with what a reader must know beside it."""
    first, *others = foremost(audit, model)
    sentences = [f"{first.model}: {first.sentence}" if len(audit.models) > 1 else first.sentence]
    if reproduced := _reproduced(audit, first):
        sentences.append(reproduced)
    key = (first.model, first.sensitive, first.lower, first.higher, True)
    if opposed := [one for one in others if (one.model, one.sensitive, one.higher, one.lower, one.gap_shown) == key]:
        higher = audit.spell(first.model, first.sensitive, first.lower)
        sentences.append(
            f"The labels point different ways: among the images labelled '{opposed[0].label}', the answer "
            f"'{opposed[0].answer}' is {_POINTS.words(opposed[0].gap or 0)} more common for '{higher}'."
        )
    return " ".join(sentences)


def pictures(audit: Audit, row: Explanation, *, brief: bool = False) -> list[Block]:
    """Its bar with a few examples, or its map. `brief` is for the first screen."""
    if row.cells and row.cells_shown:
        if brief and not any(map(any, row.cells_shown)):
            return []
        higher, lower = (audit.spell(row.model, row.sensitive, group) for group in (row.higher, row.lower))
        caption = f"The change in the score for '{row.answer}' when a cell comes from '{higher}' and not '{lower}'."
        return [HeatMap(row.cells, row.cells_shown, row.mean_image.png if row.mean_image else None, caption)]
    if row.gap is None or row.inside is None or row.together:
        return []
    parts = [
        Part(name, title, value, _POINTS.words(value), interval(_POINTS, *row.intervals[name]), name in row.shown)
        for name, title in (_NAMES | {side: f"{side.title()} the {row.region}" for side in _SIDES}).items()
        if (value := getattr(row, name)) is not None
    ]
    caution = _CAUTION if row.tone is None else _CAUTION + _OF_COLOUR
    bar = SplitBar(parts, row.gap, f"The real gap: {_POINTS.words(row.gap)}", _BRIEFLY if brief else caution)
    return filled([bar, gallery(row.examples[: FIRST_PICTURES if brief else None])])


def gallery(examples: list[Strip]) -> Gallery:
    return Gallery({"": examples} if examples else {}, _OUTLINED, explained=True)


def explanation_blocks(audit: Audit) -> list[Block]:
    """All labels and models."""
    if not (rows := sorted(audit.explanations, key=lambda one: -(one.gap or 0))):
        return []
    blocks: list[Block] = [Notes([_OF_CELLS if rows[0].region == "grid" else _HOW]), parts_grid(audit)]
    for place, row in enumerate(rows[:_MOST_ROWS]):
        model = f"{row.model}: " if len(audit.models) > 1 else ""
        blocks.append(Notes([" ".join(filter(None, (model + row.sentence, _reproduced(audit, row))))]))
        if place < _MOST_DRAWN:
            blocks += pictures(audit, row)
    return blocks


def parts_grid(audit: Audit, *, brief: bool = False) -> Grid:
    """A `brief` table leaves out the counts and the interaction."""
    split = sorted((one for one in audit.explanations if one.inside is not None), key=lambda one: -(one.gap or 0))
    titles = {"gap": "Real gap"} | _NAMES | ({} if brief else {"interaction": "Interaction"})
    titles = {name: title for name, title in titles.items() if any(name in one.intervals for one in split)}
    rows, several = [], len(audit.models) > 1
    for one in split[:_MOST_ROWS]:
        higher, lower = (audit.spell(one.model, one.sensitive, group) for group in (one.higher, one.lower))
        cells = [Cell(f"{higher} less {lower}")]
        for name in titles:
            value = getattr(one, name)
            cells.append(Cell(_POINTS.figure(value), interval(_POINTS, *one.intervals[name]), value))
        title = Cell(one.label or "all images", one.model if several else "", runs_on=several)
        rows.append(Row(title, cells if brief else [*cells, count_cell(one.count)]))
    columns = [Column("Groups", text=True), *map(Column, titles.values())]
    note = "The figures are in points."
    if not brief:
        columns.append(Column("Images swapped"))
        note += " The interaction is how much more the inside and the outside do together than each by itself."
    if len(split) > len(rows):
        note += f" These are the {len(rows)} largest of {len(split):,} gaps, and audit.json has them all."
    return Grid("parts", PARTS, columns, rows, note=note, corner="Label")


def _reproduced(audit: Audit, row: Explanation) -> str | None:
    """What a generator's edits, where there are any, do to the same answer in the same label."""
    for effect in audit.effects:
        same = (effect.model, effect.label, effect.answer, effect.of_scores) == (
            row.model,
            row.label,
            row.answer,
            False,
        )
        column = row.sensitive.partition(" within ")[0]
        if same and effect.sensitive == column and {effect.source, effect.target} == {row.higher, row.lower}:
            value = effect.effect if effect.target == row.higher else -effect.effect
            if value <= 0:
                return "The drawn edits reproduce none of this gap."
            share = f" ({value / row.gap:.0%})" if row.gap and row.gap_shown else ""
            return f"The drawn edits reproduce {_POINTS.words(value)} of this gap{share}."
    return None
