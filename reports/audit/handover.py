"""An audit for other programs to show: in the terminal, as Markdown for a pull request, and as JUnit XML."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from cuvbench.core.metric_registry import BACKGROUND_FLIPS, CONSISTENCY, EFFECT, ERROR_RATIOS, GAPS
from cuvbench.core.results.audit import Audit, Group
from cuvbench.reports.audit.cells import metric_grid
from cuvbench.reports.audit.explanation import PARTS, parts_grid
from cuvbench.reports.audit.limits import LIMITS, explain, limit_blocks
from cuvbench.reports.audit.names import with_short_names
from cuvbench.reports.audit.summary import (
    SIDE_BY_SIDE,
    SLICES,
    audit_title,
    first_screen,
    rows_sentences,
    verdict_finding,
)
from cuvbench.reports.audit.tables import IMPACT, impact_grids, side_by_side, slice_grid
from cuvbench.reports.document import Block, Grid, Notes, filled, section
from cuvbench.reports.pages import write_page
from cuvbench.reports.terminal import printable

_MAIN = ("worst_group_accuracy", "accuracy_gap", *GAPS, "selection_rate_ratio", "decline_gap", CONSISTENCY, EFFECT)
_MOST_ROWS, _MOST_TABLES = 12, 2
_RARE = 0.01


def digest(audit: Audit) -> list[Block]:
    """For the terminal, which is read from the bottom: the first screen comes last, and its words at the very end."""
    audit = with_short_names(audit)
    blocks: list[Block | None] = [
        Notes([*rows_sentences(audit), *audit.data.readings, *(f"Note: {note}" for note in audit.notes)])
    ]
    for verdict in audit.verdicts:
        if len(audit.verdicts) > 1:
            blocks.append(verdict_finding(audit, verdict))
        else:  # its headline and its first cause follow below
            blocks.append(Notes(["", *(one for one in verdict.sentences if one not in verdict.causes[:1])]))
        for place, (column, entries) in enumerate(audit.by_column(verdict.model).items()):
            main = (*_MAIN, *ERROR_RATIOS) if any(map(_has_rare_errors, audit.groups)) or audit.data.pairs else _MAIN
            shown = [
                one
                for one in entries
                if one.metric in main or (one.metric in ("accuracy", "decline_rate", BACKGROUND_FLIPS) and not place)
            ]
            blocks.append(metric_grid(f"By {column}" if column else "Over all images", shown, brief=True))
    tables = [side_by_side(audit, brief=True), slice_grid(audit), _short(parts_grid(audit, brief=True))]
    first = first_screen(audit)
    return filled([*blocks, *tables, *limit_blocks(audit, audit.limits), *first.picture, *first.more, *first.words])


def write_summary(audit: Audit, path: Path) -> None:
    """It holds no image and no file name of one, and its tables are cut short. What did not pass comes first."""
    audit = with_short_names(audit)
    checks = sorted(audit.limits, key=lambda check: check.passed)
    limits, notes = limit_blocks(audit, checks[:_MOST_ROWS])
    left = [f"All {len(checks)} limits are in audit.html."] if len(checks) > _MOST_ROWS else []
    blocks = [
        first_screen(audit),
        section(LIMITS, limits, notes, Notes(left)),
        section(SIDE_BY_SIDE, _short(side_by_side(audit, brief=True)), folded=True),
        section(PARTS, _short(parts_grid(audit)), folded=True),
        section(SLICES, _short(slice_grid(audit)), folded=True),
        section(IMPACT, *map(_short, list(impact_grids(audit))[:_MOST_TABLES]), folded=True),
        Notes(
            [*rows_sentences(audit)[:_MOST_ROWS], f"Made by cuvbench {audit.version}. The evidence is in audit.html."]
        ),
    ]
    write_page(path, "report.md", title=audit_title(audit), blocks=filled(blocks), picture=None, folds=True)


def write_junit(audit: Audit, path: Path) -> None:
    """A test for each limit, which fails exactly when the limit did not pass, and one for a repair."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="cuvbench audit", timestamp=audit.created[:19])

    def add(model: str, name: str, message: str, failure: str | None) -> None:
        model = printable(model).replace(".", "_")  # Jenkins takes what precedes a dot for a package
        case = ElementTree.SubElement(suite, "testcase", classname=f"cuvbench.{model}", name=printable(name), time="0")
        if failure:
            ElementTree.SubElement(case, "failure", type=failure, message=printable(message)).text = printable(message)
        else:
            ElementTree.SubElement(case, "system-out").text = printable(message)

    if repair := audit.repair:
        add(
            "repair", "the new model is better", repair.headline, None if repair.outcome == "better" else repair.outcome
        )
    for check in audit.limits:
        # Named for the limit alone, so that a CI server knows it again in the next build.
        name = f"--{check.bound} {check.metric}={check.limit:g}"
        if check.sensitive:
            name += f" by {check.sensitive}"
        add(check.model, name, explain(audit, check), None if check.passed else check.outcome)
    if not len(suite):
        case = ElementTree.SubElement(suite, "testcase", classname="cuvbench.audit", name="limits", time="0")
        ElementTree.SubElement(case, "skipped", message="No limits were set.")
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(tag))) for name, tag in counted.items()} | {"time": "0"}
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _has_rare_errors(group: Group) -> bool:
    """Between rare errors, a gap in points is small however unequal they are."""
    return 0 < (group.false_positive_rate or 0) < _RARE or 0 < (group.false_negative_rate or 0) < _RARE


def _short(grid: Grid | None) -> Grid | None:
    if grid is None or len(grid.rows) <= _MOST_ROWS:
        return grid
    marked = sorted(grid.rows, key=lambda row: not any(cell.mark for cell in row.cells))[:_MOST_ROWS]
    note = f"The whole table is in audit.html. {grid.note}"
    return replace(grid, rows=[row for row in grid.rows if row in marked], note=note)
