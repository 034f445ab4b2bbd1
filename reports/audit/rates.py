"""The charts of an audit's first screen: each group's errors, or the accuracy in the sets that a search found."""

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.audit import Audit
from cuvbench.core.results.shares import common_unit
from cuvbench.core.results.verdict import RatesByGroup, Verdict
from cuvbench.reports.document import Bar, Rate, RateChart

_PANELS, _MOST_BARS, _MOST_SLICES = 2, 8, 3
_REST = "outside the first set"
_SHARE = describe("accuracy")


def group_chart(audit: Audit, verdict: Verdict) -> RateChart:
    """By the column that the headline is about. The model that it is set against is drawn beside it."""
    charts = [one for one in verdict.rates if one.sensitive == verdict.rates[0].sensitive][:_PANELS]
    reference = next((own.rates for own in audit.verdicts if own.model == audit.against), [])
    theirs, panels = {(one.sensitive, one.title): one.rates for one in reference}, {}
    for chart in charts:
        other = theirs.get((chart.sensitive, chart.title), {})
        series = {audit.against or "": other, verdict.model: chart.rates} if other else {"": chart.rates}
        names = _chosen(chart, _MOST_BARS // len(series))
        bars = [(name, model, Bar(*own[name])) for name in names for model, own in series.items() if name in own]
        spell = common_unit(bar.value for *_, bar in bars)
        cut = f" ({len(names)} of {len(chart.rates):,} groups)" if len(names) < len(chart.rates) else ""
        panels[chart.title + cut] = [
            Rate(name, spell(bar.value), f"{spell(bar.low)} to {spell(bar.high)}", bar, model == audit.against, model)
            for name, model, bar in bars
        ]
    return RateChart(panels, "The lines are 95% intervals.")


def slice_chart(audit: Audit) -> RateChart:
    slices = [one for one in audit.slices if one.model == audit.slices[0].model][:_MOST_SLICES]
    shares = {one.words: one.accuracy for one in slices} | {_REST: slices[0].elsewhere}
    rates = [Rate(name, _SHARE.figure(own), "", Bar(own, own, own), name == _REST) for name, own in shares.items()]
    return RateChart({"Images that it gets right": rates})


def _chosen(chart: RatesByGroup, most: int) -> list[str]:
    """A few groups by name. Of many: those that the verdict names, the lowest and the highest, by rate."""
    names = list(chart.rates)
    if len(names) <= most:
        return sorted(names)
    kept = list(dict.fromkeys([*chart.cited, names[-1], *names]))[:most]
    return [name for name in names if name in kept]
