"""The scheduler, with workers that are played by the test."""

from collections import Counter
from threading import Event
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvbench.core import memory
from cuvbench.engine import StepResult, machine, pool
from cuvbench.engine.display import Display
from cuvbench.engine.graph import StepGraph
from cuvbench.engine.messages import Advance, Finished, Order, Stopped
from cuvbench.engine.schedule import Schedule
from cuvbench.engine.store import Store

FATES = {"fine": 0, "fails": 0, "dies once": 1, "dies": 2}


def play(steps, store, jobs, cards=(), extra=0):
    """Return the schedule, and for each attempt its step, its card and the attempts then under way."""
    graph, attempts, busy = StepGraph(steps, "cpu"), [], []

    class Replies:
        advanced = False

        def get(self, timeout):
            if len(busy) > 1 and not self.advanced:  # the second step is about to end with the first
                self.advanced = True
                return busy[1][0], Advance("adding", 99, 100)
            worker, node = busy.pop(0)
            tries = sum(other is node for other, _, _ in attempts)
            if tries <= FATES[node.step.trouble]:
                return worker, Stopped("death", "It died")
            return worker, Finished(StepResult("failed" if node.step.trouble == "fails" else "done", seconds=1))

    class Worker:
        def __init__(self, code, replies, card):
            self.card = card

        def give(self, order):
            node = graph.nodes[order.name]
            assert all(schedule.results[name].status == "done" for name in node.inputs)
            attempts.append((node, self.card, [other for _, other in busy]))
            busy.append((self, node))

        def kill(self):
            pass

        stop = kill

    schedule = Schedule(graph, Store(store), Display(False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "Worker", Worker)
        patch.setattr(pool, "SimpleQueue", Replies)
        pool.Pool(schedule, lambda node: Order(node.name, b"", (), Store(store), "cpu"), jobs, cards, extra).run(
            Event()
        )
    return schedule, attempts


@given(
    plan=st.lists(
        st.tuples(st.sampled_from(list(FATES)), st.sets(st.integers(0, 9), max_size=2)), min_size=1, max_size=9
    ),
    jobs=st.integers(1, 4),
)
def test_any_graph_ends_rightly_and_second_tries_run_alone(toys, tmp_path_factory, plan, jobs):
    desk, steps, expected = toys.Desk(tmp_path_factory.getbasetemp()), [], {}
    for index, (fate, sources) in enumerate(plan):
        inputs = [steps[source] for source in sorted(sources) if source < index]
        steps.append(desk.toy(f"toy{index}", *inputs, trouble=fate))
        sound = fate in ("fine", "dies once") and all(expected[step] == "done" for step in inputs)
        expected[steps[-1]] = "done" if sound else "failed"
    schedule, attempts = play(steps, desk.folder, jobs)
    assert {step: schedule.results[schedule.graph.name(step)].status for step in steps} == expected
    tries = Counter()
    for node, _, beside in attempts:
        tries[node.name] += 1
        assert len(beside) < jobs
        assert all(tries[other.name] == 1 for other in beside)
        assert tries[node.name] == 1 or (tries[node.name] == 2 and not beside)


def test_a_step_waits_for_a_lost_input_of_a_stored_input(desk):
    last = desk.toy("last", stored := desk.toy("stored", desk.toy("lost", trouble="fine")), trouble="fine")
    store = Store(desk.store)
    with store.drafting(StepGraph([], "cpu").name(stored)) as draft:
        store.commit(draft, "stored", 1)
    _, attempts = play([last], desk.store, jobs=2)
    assert [(node.step.title, beside) for node, _, beside in attempts] == [("lost", []), ("last", [])]


@pytest.mark.parametrize(
    ("count", "cost", "crowd"), [(3, 60, [1, 2, 3]), (4, 60, [1, 2, 2, 2]), (5, 60, [1, 2, 2, 2, 3]), (3, 1, [1, 2, 2])]
)
def test_the_last_long_steps_share_the_cores_where_one_would_be_idle(desk, toys, monkeypatch, count, cost, crowd):
    monkeypatch.setattr(toys.Toy, "cost", cost)
    _, attempts = play([desk.toy(f"toy{index}", trouble="fine") for index in range(count)], desk.folder, 2, extra=1)
    assert [1 + len(beside) for _, _, beside in attempts] == crowd


def test_jobs_are_spread_over_the_cards(desk):
    steps = [desk.toy(f"toy{index}", trouble="fine") for index in range(4)]
    _, attempts = play(steps, desk.folder, jobs=4, cards=["3", "5"])
    assert [card for _, card, _ in attempts] == ["3", "5", "3", "5"]


@pytest.mark.parametrize(
    ("cores", "free_gb", "step_gb", "cards", "jobs"),
    [
        (2, 3, 0, [], 2),
        (64, 16, 3, [], 4),
        (8, 1, 4, [], 1),
        (64, 500, 1, [80, 80], 8),
        (64, 500, 1, [4], 1),
        (64, 500, 1, [80, 12], 4),
    ],
)
def test_default_jobs_respect_cores_memory_and_cards(monkeypatch, cores, free_gb, step_gb, cards, jobs):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setattr(machine, "free_memory", lambda: free_gb * 2**30)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda at: SimpleNamespace(total_memory=cards[at] * 2**30))
    assert machine.default_jobs(step_gb * 2**30, len(cards)) == jobs


def test_a_containers_limits_count(monkeypatch, tmp_path):
    for file, text in {"cpu.max": "50000 100000", "memory.max": "5000", "memory.stat": "anon 1000\nfile 3000"}.items():
        (tmp_path / file).write_text(text)
    for module in (machine, memory):
        monkeypatch.setattr(module, "CGROUP", tmp_path)
    assert (machine.cores(), machine.free_memory()) == (1, 4000)
