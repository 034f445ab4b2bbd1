"""What a leaderboard shows, in plain sentences. No sentence claims more than a test did."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from cuvbench.core.metric_registry import CONSISTENCY, EFFECT, describe, show_flips
from cuvbench.core.results.leaderboard import Board, Entry, Significance, Standings

_WORDS = {CONSISTENCY: "flips", EFFECT: "net effect", "worst_group_accuracy": "worst-group accuracy", "eo": "EO"}
_MOST_PAIRS, _MOST_METRICS = 3, 4
_AFFORDABLE_SEEDS = 30
_NOTHING = "No method gave a result to compare."
_PHRASES: dict[Significance, str] = {
    "better": "is better than {} on",
    "worse": "is worse than {} on",
    "different": "differs from {} on",
    "not distinguished": "is not distinguished from {} on",
    "within the judge's error": "differs from {} by less than the judge's error on",
    "untested": "is untested against {} on",
}


def find(board: Board) -> list[str]:
    classifiers = board.classifiers
    sentences = [
        *_choice(classifiers),
        *_duel(classifiers),
        *_tally(classifiers),
        *_nothing_to_remove(classifiers),
        *_generators(board.generators),
        *_losses(board.generators),
        *_teachers(classifiers),
        *_graph(board.generators),
        *_others(board),
        *_set_aside([board]),
    ]
    if len(board.seeds) == 1:
        sentences.append("One seed cannot show that a difference is real: run at least three.")
    return sentences or [_NOTHING]


def find_along(option: str, boards: list[Board]) -> list[str]:
    """The two ends of a series, the far one first."""
    sentences: list[str] = []
    for board in (boards[-1], boards[0]):
        classifiers = board.classifiers
        if found := [*_choice(classifiers), *_duel(classifiers), *_tally(classifiers)] or [
            *_generators(board.generators),
            *_others(board),
        ]:
            lead = f"At {option} = {board.benchmark.swept[option]}: {found[0]}"
            sentences += filter(None, (lead, " ".join(found[1:])))
    return [*sentences, *_set_aside(boards)] or [_NOTHING]


def _cited(standings: Standings) -> dict[str, str]:
    return {name: _WORDS.get(name, name) for name in standings.headline}


def _choice(standings: Standings) -> list[str]:
    chosen, reference = standings.chosen, standings.reference
    if reference is None:
        return []
    if chosen and chosen != reference:
        how = "named beforehand" if standings.named else "chosen on validation data"
        sentences = _contrast(standings, (chosen, reference), _cited(standings), f"{chosen}, {how},")
        return [text for text in (*sentences[:1], " ".join(sentences[1:])) if text]
    shown = _scores(standings[reference], _cited(standings))
    if chosen and standings.comparisons and not standings.named:
        blind = any("validation/eo" in outcome.undefined for outcome in standings[reference].outcomes)
        caveat = ", where a group has no positives to reveal a shortcut" * blind
        return [
            f"No method beat {reference} on the validation set{caveat}. On the test set, {reference} scores {shown}."
        ]
    return [f"{reference} scores {shown}."] if shown else []


def _duel(standings: Standings) -> list[str]:
    if not standings.duel or set(standings.duel) == {standings.chosen, standings.reference}:
        return []
    first, second = standings.duel
    pair = (second, first) if first == standings.reference else (first, second)
    opening = f"Validation data chooses {first} among methods with a generator, and {second} among those without."
    if standings.named:
        opening = f"Of the methods without a generator, {second} has the best worst group on the test set."
    return [" ".join([opening, *_contrast(standings, pair, _cited(standings), pair[0])])]


def _tally(standings: Standings) -> list[str]:
    """How the whole field fares against the reference, unless the main finding has said it all."""
    field = [tests for (_, other), tests in standings.comparisons.items() if other == standings.reference]
    if len(field) <= (standings.chosen not in (None, standings.reference)):
        return []
    if all(test.verdict == "untested" for tests in field for test in tests.values()):
        return []
    clauses = []
    for verdict in ("better", "worse"):
        verdicts = [
            word
            for tests in field
            for name, word in _cited(standings).items()
            if name in tests and tests[name].verdict == verdict
        ]
        if counts := [(verdicts.count(word), word) for word in _cited(standings).values() if word in verdicts]:
            verbs = [f" {'is' if counts[0][0] == 1 else 'are'} {verdict}", "", ""]
            clauses.append(
                _join(f"{count}{verb} on {word}" for (count, word), verb in zip(counts, verbs, strict=False))
            )
    outcome = "; ".join(clauses) or f"none is distinguished from it on {_join(_cited(standings).values(), 'or')}"
    return [f"Of {len(field)} method{'s' * (len(field) > 1)} tested against {standings.reference}, {outcome}."]


def _nothing_to_remove(standings: Standings) -> list[str]:
    scores = standings[standings.reference].metrics if standings.reference else {}
    if not {"eo", "low/eo", "noise_floor/eo"} <= scores.keys() or median(scores["low/eo"].values.values()) > 0:
        return []
    gap, floor = (_show("eo", scores[name].mean) for name in ("eo", "noise_floor/eo"))
    return [
        f"This test set cannot tell {standings.reference}'s EO of {gap} from zero: "
        f"a fair model would score about {floor} from sampling noise alone."
    ]


def _generators(standings: Standings) -> list[str]:
    if not standings.reference or not standings.leading:
        return []
    subjects = {name: describe(name).subject or describe(name).heading for name in standings.leading}
    opening = f"In {describe(standings.leading[0]).heading.lower()},"
    if not standings.comparisons:
        scores = standings[standings.reference].metrics
        shown = _join(
            f"{_show(name, scores[name].mean)} on {word}" for name, word in subjects.items() if name in scores
        )
        return [f"{opening} {standings.reference} scores {shown}."] if shown else []
    if len(standings.comparisons) <= _MOST_PAIRS:
        contrasts = (_contrast(standings, pair, subjects, f"{opening} {pair[0]}") for pair in standings.comparisons)
        return [" ".join(sentences) for sentences in contrasts if sentences]
    fates = defaultdict(list)
    for (method, _), tests in standings.comparisons.items():
        verdicts = {tests[name].verdict for name in subjects if name in tests}
        for verdict in sorted(verdicts & {"better", "worse", "different"} or verdicts):
            fates[verdict].append(method)
    return [
        f"{opening} {_join(fates[verdict])} {_plural(phrase, len(fates[verdict])).format(standings.reference)} "
        f"{'at least one' if verdict in ('better', 'worse', 'different') else 'any'} attribute."
        for verdict, phrase in _PHRASES.items()
        if verdict in fates
    ]


def _losses(standings: Standings) -> list[str]:
    """Where a generator loses to the reference on a measure that the main finding does not cite."""
    sentences = []
    for (method, other), tests in list(standings.comparisons.items())[:_MOST_PAIRS]:
        lost = defaultdict[str, list[str]](list)
        for name in (name for name, test in tests.items() if test.verdict == "worse" and name not in standings.leading):
            lost[describe(name).heading.lower()] += filter(None, [describe(name).subject])
        if measures := [heading + f" ({', '.join(subjects)})" * bool(subjects) for heading, subjects in lost.items()]:
            sentences.append(f"On other measures, {method} is worse than {other} in {_join(measures)}.")
    return sentences


def _teachers(standings: Standings) -> list[str]:
    """The generators compared by the classifiers that trained on their images."""
    tested = [
        pair for pair, tests in standings.siblings.items() if any(one.p_value is not None for one in tests.values())
    ]
    return [
        " ".join(_contrast(standings, pair, _cited(standings), f"Among the classifiers, {pair[0]}"))
        for pair in tested[:_MOST_PAIRS]
    ]


def _others(board: Board) -> list[str]:
    """Any other kind of contestant: the chosen one against the reference, and each intervention against its base."""
    sentences: list[str] = []
    for standings in board.others.values():
        words = {name: describe(name).phrase for name in standings.overall[:_MOST_METRICS]}
        for pair in standings.comparisons | standings.siblings:
            if pair == (standings.chosen, standings.reference):
                subject = f"{pair[0]}, chosen on validation data,"
                sentences.insert(0, " ".join(_contrast(standings, pair, words, subject)))
            elif "+" not in pair[0]:
                sentences.append(" ".join(_contrast(standings, pair, words, pair[0])))
        sentences.insert(1, _interventions(standings, words))
        if standings.reference and not standings.comparisons:
            sentences.append(f"{standings.reference} scores {_scores(standings[standings.reference], words)}.")
    return list(filter(None, sentences))


def _interventions(standings: Standings, words: dict[str, str]) -> str:
    """Each against its own base. Those that fare alike share a sentence."""
    alike = defaultdict(list)
    for (method, base), tests in sorted((standings.comparisons | standings.siblings).items()):
        if method.rpartition("+")[0] == base:
            verdicts = {word: tests[name].verdict for name, word in words.items() if name in tests}
            for verdict in sorted({*verdicts.values()} & {"better", "worse"} or {*verdicts.values()}):
                found = [word for word in verdicts if verdicts[word] == verdict]
                every = "any error" if verdict == "not distinguished" else "every error"
                alike[base, verdict, every if len(found) == len(words) else _join(found)].append(method)
    return " ".join(
        f"{_join(methods)} {_plural(_PHRASES[verdict], len(methods)).format(base)} {errors}."
        for (base, verdict, errors), methods in alike.items()
    )


def _scores(entry: Entry, words: dict[str, str]) -> str:
    means = entry.metrics
    return _join(f"{word} {_show(name, means[name].mean)}" for name, word in words.items() if name in means)


def _graph(standings: Standings) -> list[str]:
    """Of the first generator that has one."""
    return [
        f"{entry.method} has the true causal graph on {entry.true_graphs} of {len(entry.outcomes)} seeds."
        for entry in standings.entries
        if entry.standing == "ranked" and entry.true_graphs is not None and len(entry.outcomes) > 1
    ][:1]


def _contrast(standings: Standings, pair: tuple[str, str], metrics: dict[str, str], subject: str) -> list[str]:
    """One sentence for each verdict that the pair has on `metrics`, with both means."""
    tests = standings.comparisons.get(pair) or standings.siblings.get(pair, {})
    places = defaultdict(list)
    for name in (name for name in metrics if name in tests):
        first, second = (_show(name, standings[method].metrics[name].mean) for method in pair)
        places[tests[name].verdict].append(f"{metrics[name]} ({first} against {second})")
    clauses = [f"{phrase.format(pair[1])} {_join(places[key])}." for key, phrase in _PHRASES.items() if key in places]
    sentences = [f"{'It' if at else subject} {clause}" for at, clause in enumerate(clauses)]
    needed = {word: tests[name].seeds_needed for name, word in metrics.items() if name in tests}
    if near := {word: seeds for word, seeds in needed.items() if seeds and seeds <= _AFFORDABLE_SEEDS}:
        sentences.append(f"About {max(near.values())} seeds should settle {_join(near)}.")
    return sentences


def _set_aside(boards: list[Board]) -> list[str]:
    outcomes = [outcome for board in boards for outcome in board.benchmark.outcomes]
    entries = [entry for board in boards for own in board.standings.values() for entry in own.entries]
    methods = {
        "Failed on at least one seed": [outcome.method for outcome in outcomes if outcome.status == "failed"],
        "Found poor on at least one seed": [one.method for one in outcomes if one.status == "done" and one.reason],
        "Flagged, and so not ranked": [entry.method for entry in entries if entry.standing == "flagged"],
        "Not applicable": [entry.method for entry in entries if entry.standing == "not applicable"],
    }
    where = " (on some of the data sets or all)" if len(boards) > 1 else ""
    parts = [f"{fate}{where}: {_join(dict.fromkeys(names))}." for fate, names in methods.items() if names]
    return [" ".join(parts)] if parts else []


def _show(metric: str, value: float) -> str:
    return show_flips(1 - value) if metric == CONSISTENCY else describe(metric).show(value)


def _plural(phrase: str, count: int) -> str:
    verb, rest = phrase.split(" ", 1)
    return phrase if count == 1 else f"{'are' if verb == 'is' else verb.removesuffix('s')} {rest}"


def _join(items: Iterable[str], word: str = "and") -> str:
    names = list(items)
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)
