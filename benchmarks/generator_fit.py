"""How much sooner `cuvgan` reaches the figures of the paper's Table 1 than `cuvgan-paper` finishes, on `faces`."""

from tempfile import TemporaryDirectory

import cuvbench

TARGET = 10
_TABLE_1 = {"eyes": 0.0046, "color": 0.0050, "smiling": 0.0049, "race": 0.0364}
_BUDGETS = (150, 300, 600, 1200, 2400)


def measure() -> float:
    brief = {f"cuvgan-{n}": {"like": "cuvgan", "updates": n, "flow_updates": n // 4} for n in _BUDGETS}
    spec = {"dataset": "faces", "seeds": [7], "generators": ["cuvgan-paper", *brief], "options": brief}
    with TemporaryDirectory() as folder:
        leaderboard = cuvbench.run(spec, out=folder, progress=False).leaderboard
    assert leaderboard
    outcomes = {outcome.method: outcome for outcome in leaderboard.boards[0].benchmark.outcomes}
    reaching = []
    for name in ("cuvgan-paper", *brief):
        errors = {a: outcomes[name].metrics.get(f"attribute_mse/{a}", float("inf")) for a in _TABLE_1}
        print(
            f"  {name}: {outcomes[name].seconds:.1f} s,", ", ".join(f"{a} {error:.4f}" for a, error in errors.items())
        )
        if name in brief and all(errors[a] <= _TABLE_1[a] for a in _TABLE_1):
            reaching.append(outcomes[name].seconds or 0)
    assert reaching, "cuvgan reached the paper's figures within none of the budgets"
    return (outcomes["cuvgan-paper"].seconds or 0) / min(reaching)
