"""From attributes to a causal model: the graph, then the mechanisms, then the latent confounders."""

from itertools import count
from typing import Literal, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from cuvbench.core.attributes import Schema, Values
from cuvbench.core.causal.confounders import fit_confounders
from cuvbench.core.causal.discovery import discover
from cuvbench.core.causal.graph import Graph, parse_graph
from cuvbench.core.causal.independence import LinearFitter
from cuvbench.core.causal.mechanisms import Array
from cuvbench.core.causal.model import CausalModel, Edge, Mechanism
from cuvbench.core.causal.noise import districts
from cuvbench.core.causal.regression import fit_additive, fit_choice, fit_curved, is_chance, misfit
from cuvbench.core.errors import InputError, listing, unknown

Mechanisms = Literal["linear", "nonlinear"]

MOST_ROWS = 20_000
_STRAY = 10  # distance from the median, in spans of the middle 98% of values


@threadpool_limits.wrap(1, "blas")  # on small matrices, threads that wait for a busy core cost ten times the work
def learn_causal_model(
    values: Values,
    schema: Schema,
    *,
    graph: str | None = None,
    weights: Array | None = None,
    mechanisms: Mechanisms = "linear",
    seed: int = 0,
) -> CausalModel:
    """Fit a causal model to attributes. Without a `graph`, it is discovered among the continuous ones.

    `weights`, one an image, undo a selection that the data went through.
    """
    if mechanisms not in get_args(Mechanisms):
        raise unknown("kind of mechanisms", mechanisms, get_args(Mechanisms))
    rng, curved = np.random.default_rng(seed), mechanisms == "nonlinear"
    values, shares, notes = _usable_rows(values, schema, weights, rng)
    if graph is None:
        varying = {name: x for name, x in values.items() if schema[name].continuous and np.ptp(x)}
        links, doubts = discover(varying, schema, shares, rng, curved=curved)
    else:
        links, doubts = parse_graph(graph, values), []
    model = CausalModel(attributes=list(values), notes=notes + doubts)
    _add_edges(model, links, values, schema, shares, curved)
    _add_latents(model, links, values, schema, shares)
    return model


def _usable_rows(
    values: Values, schema: Schema, weights: Array | None, rng: np.random.Generator
) -> tuple[Values, Array, list[str]]:
    """At most MOST_ROWS complete rows, each one's share of the total weight, and notes on rows left out."""
    table = np.array(list(values.values()), dtype=float)
    weights = np.ones(table.shape[1]) if weights is None else weights
    rows = np.flatnonzero(np.isfinite(table).all(axis=0) & (weights > 0))
    if len(rows) < 2:
        raise InputError(f"A causal model needs at least two images with a value for each of {listing(values)}.")
    notes = []
    for name, column in zip(values, table, strict=True):
        # One code for "unknown", such as 9999, would outweigh all the other rows.
        low, middle, high = np.quantile(column[rows], [0.01, 0.5, 0.99])
        stray = np.abs(column[rows] - middle) > _STRAY * (high - low)
        if schema[name].continuous and high > low and stray.any():
            notes.append(f"Left out of the causal model: {stray.sum():,} far outlying value(s) of '{name}'.")
            rows = rows[~stray]
    if len(rows) > MOST_ROWS:
        rows = rng.choice(rows, MOST_ROWS, replace=False)
    kept = {name: column[rows] for name, column in zip(values, table, strict=True)}
    return kept, weights[rows] / weights[rows].sum(), notes


def _add_edges(model: CausalModel, graph: Graph, values: Values, schema: Schema, shares: Array, curved: bool) -> None:
    if not graph.edges:
        return
    linked = {name: x for name, x in values.items() if any(name in edge for edge in graph.edges)}
    weights = LinearFitter(linked, shares).fit(graph).weights
    model.edges = [Edge(cause=cause, effect=effect, weight=weight) for (cause, effect), weight in weights.items()]
    for name in dict.fromkeys(effect for _, effect in weights):
        causes = {cause: values[cause] for cause in graph.causes(name)}
        if categories := len(schema[name].categories):
            mechanism: Mechanism = fit_choice(values[name], categories, causes, schema, shares, curved)
        elif curved and not _is_linear(model, name, causes, values, shares):
            mechanism = fit_curved(values[name], causes, schema, shares)
        elif any(len(schema[cause].categories) > 2 for cause in causes):
            mechanism = fit_additive(values[name], causes, schema, shares)
        else:
            if not curved and not _is_linear(model, name, causes, values, shares):
                model.notes.append(f"'{name}' is not linear in its causes. Non-linear mechanisms would fit it better.")
            continue
        model.mechanisms[name] = mechanism
    for edge in model.edges:
        if (categories := len(schema[edge.cause].categories)) > 2:  # a slope over their codes would mean nothing
            worlds = ({**values, edge.cause: np.full(len(shares), float(code))} for code in range(categories))
            edge.weight = float(np.ptp([shares @ model.mechanisms[edge.effect].expected(world) for world in worlds]))


def _is_linear(model: CausalModel, name: str, causes: Values, values: Values, shares: Array) -> bool:
    # Against the causes' residuals, since the causes themselves may carry a confounder of this attribute.
    own = {cause: model.residual(cause, values) for cause in causes}
    return is_chance(misfit(model.residual(name, values), own, shares), causes)


def _add_latents(model: CausalModel, graph: Graph, values: Values, schema: Schema, shares: Array) -> None:
    names = (name for number in count(1) if (name := f"latent_{number}") not in values)
    reach = {next(names): members for members in graph.confounded_sets()}
    model.latents = list(reach)
    for a, b in sorted(graph.edges):
        if graph.is_confounded(a, b):
            model.notes.append(f"Data cannot tell {a}->{b} from {a}<->{b}. The edge is given all their correlation.")
    for latents, members in districts(reach):
        loadings = dict.fromkeys(members, np.zeros(len(latents)))
        if unordered := [name for name in members if len(schema[name].categories) > 2]:
            model.notes.append(f"Editing a latent leaves {listing(unordered)} alone: its categories have no order.")
        if effects := [name for name in members if name not in unordered]:
            residuals = np.stack([model.residual(name, values) for name in effects], axis=1)
            reaches = np.array([[name in reach[latent] for latent in latents] for name in effects])
            two_valued = [name for name in effects if not schema[name].continuous]
            fitted, noises = fit_confounders(residuals, reaches, shares, continuous=not two_valued and not unordered)
            loadings |= dict(zip(effects, fitted, strict=True))
            model.noises |= dict(zip(effects, noises, strict=True))
            model.two_valued += two_valued
        model.edges += [
            Edge(cause=latent, effect=name, weight=loadings[name][column])
            for column, latent in enumerate(latents)
            for name in reach[latent]
        ]
