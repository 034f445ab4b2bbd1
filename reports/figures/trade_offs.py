"""Accuracy against fairness, with each method's name tied to its mark."""

from matplotlib.figure import Figure

from cuvbench.core.results.leaderboard import Standings
from cuvbench.core.results.measure import ACCURACY, Measure
from cuvbench.reports.figures.labels import LINE, Label, label_points
from cuvbench.reports.figures.scales import axis_title, scale_axis
from cuvbench.reports.figures.style import BLUE, INK, MUTED, NARROW, canvas, shorten


def trade_off_plot(standings: Standings, measure: Measure) -> Figure:
    entries = [entry for entry in standings.measured(measure) if ACCURACY in entry.summaries]
    points = {entry.method: (entry.shown(measure).mean, entry.shown(ACCURACY).mean) for entry in entries}
    front = standings.fronts[measure]
    figure, axes = canvas(max(2.6, 0.9 + LINE * len(entries)), NARROW)
    axes.plot(*zip(*(points[method] for method in front), strict=True), color=BLUE, linewidth=1)
    for entry in entries:
        colour = BLUE if entry.method in front else MUTED
        fill = "white" if entry.role == "truth" else colour
        axes.plot(*points[entry.method], "o", color=colour, markerfacecolor=fill, markersize=4.5, zorder=4)
    scale_axis(axes, "x", [x for x, _ in points.values()], measure)
    scale_axis(axes, "y", [y for _, y in points.values()], ACCURACY)
    axes.set(title=axis_title(ACCURACY), xlabel=axis_title(measure))
    label_points(axes, [Label(shorten(name, 22), point, INK, name in front) for name, point in points.items()])
    return figure
