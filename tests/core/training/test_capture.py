"""Capture without a GPU: its rules on a simulated one, and its fallbacks on a mocked CUDA. The last tests need one."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from cuvbench.classifiers import METHODS
from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.core.columns import read_attributes
from cuvbench.core.runtime import Runtime, running
from cuvbench.core.samples import Samples
from cuvbench.core.tables import read_table
from cuvbench.core.training import Objective, Sampler, batches, capture, loop, optimizer, place, train
from cuvbench.evaluation.probe import Probe, ProbeOptions
from cuvbench.generators import GENERATORS
from cuvbench.generators.cuvgan import conditional
from cuvbench.trajectories import FORECASTERS
from cuvbench.trajectories.drawn import BiasedTracks
from cuvbench.trajectories.windows import Windows
from tests.simulated_gpu import DEVICE, Placement, Recording, unwatched

CUDA = torch.device("cuda")


@pytest.fixture
def faults(monkeypatch):
    """Runs a job on the simulated GPU, and returns what would break the capture of each of its stages."""

    def run(job):
        placement, found, recordings, step = Placement(), {}, {}, loop._Stage._step

        def watched(stage, plain_rate):
            rate = rates.fill_(plain_rate)
            if stage.position.update not in (1, 2):
                step(stage, rate)
                return
            placement.crossings = found.setdefault(stage.name, [])
            with Recording() as recording:
                step(stage, rate)
            placement.crossings = None
            found[stage.name] += [f"a read by {name}" for name in recording.reads]
            if recordings.setdefault(stage, recording).kernels != recording.kernels:
                found[stage.name].append("two updates differ")

        for owner, name in ((optimizer, "adamw"), (nn.utils, "clip_grad_norm_")):
            monkeypatch.setattr(owner, name, unwatched(getattr(owner, name)))
        monkeypatch.setattr(loop._Stage, "_step", watched)
        monkeypatch.setattr(loop, "half_precision", lambda device: None)
        with running(Runtime(DEVICE)), placement:
            rates = torch.zeros((), device=DEVICE)
            job()
        return {stage: set(own) for stage, own in found.items()}

    return run


def examples():
    codes, images = torch.arange(40), torch.randint(256, (40, 3, 8, 8), dtype=torch.uint8)
    twins = (images[:, None].repeat(1, 2, 1, 1, 1), *[codes[:, None].repeat(1, 2) % 2] * 2)
    return Examples(images, codes % 2, codes // 2 % 2, *twins)


def fit(method, **terms):
    return method.fit(examples(), examples(), TrainingOptions(**{"updates": 3, "batch_size": 8, "checks": 1} | terms))


VARIANTS = [("cal", {"crops": True}), ("ckd", {"distil": "logits"}), ("adversarial", {"sees": "logits"})]


@pytest.mark.parametrize(("name", "options"), [*((name, {}) for name in METHODS), *VARIANTS])
def test_every_method_can_be_captured(name, options, faults):
    assert faults(lambda: fit(METHODS[name](**options), flip=True, shift=0.2)) == {"classifier": set()}


AUTOENCODING = {"autoencoder", "adversarial finish"}


@pytest.mark.parametrize(
    ("name", "options", "stages"),
    [
        ("cuvgan", {"flow_updates": 3, "finish": 0.5, "detailed": True}, {*AUTOENCODING, "flow"}),
        ("cuvgan-paper", {"flow_updates": 3}, {"LFOICA", "MSGAN", "inversion", "flow"}),
        ("msp", {"finish": 0.5}, AUTOENCODING),
        ("cvae", {"finish": 0.5}, AUTOENCODING),
        ("flowedit", {"widths": (8, 8, 32), "steps": 2}, {"reader", "denoiser"}),
    ],
)
def test_every_generator_can_be_captured_and_edits_on_the_device(name, options, stages, faults, bars, monkeypatch):
    monkeypatch.setattr(conditional, "_EXACT", torch.inf)  # so that the flow's loss has its steering term
    monkeypatch.setattr("cuvbench.generators.cuvgan.lfoica._SCORED_ROWS", 40)
    table, images = bars(40)
    samples = Samples(images, *read_attributes(read_table(table), table.columns), weights=table.light.to_numpy())
    generator = GENERATORS[name](
        updates=6, batch_size=4, **options, **({"graph": "none"} if name in ("cuvgan", "cvae", "flowedit") else {})
    )

    def job():
        generator.fit(samples, samples)
        edited = generator.intervene(samples[:4], {"side": 1, "length": 5, "light": 0.1})
        assert edited.images.is_cpu and generator.placebo(samples[:4], edited).images.is_cpu

    assert faults(job) == {stage: set() for stage in stages}


@pytest.mark.parametrize("name", ["mlp+random", "mlp+generated", "stgat+zero", "stgcnn+mean"])
def test_every_forecaster_can_be_captured(name, faults):
    (kind, intervention), data = name.split("+"), BiasedTracks(train=20, validation=10, test=10, samples=2, predicted=2)
    forecaster, windows = (
        FORECASTERS[kind](updates=3, batch_size=32, checks=1),
        Windows.cut(data.folds(0)["unbiased"].train, data),
    )
    assert faults(lambda: forecaster.fit(forecaster.build(data, intervention), windows, windows)) == {
        "forecaster": set()
    }


def test_the_probe_can_be_captured(faults, bars):
    table, images = bars(40)
    samples = Samples(images, *read_attributes(read_table(table), table.columns))
    assert faults(lambda: Probe.fit(samples, samples, ProbeOptions(updates=3))) == {"probe": set()}


@pytest.mark.parametrize(
    ("extra", "fault"),
    [
        (lambda self, logits: logits.sum().item(), "a read by _local_scalar_dense"),
        (lambda self, logits: logits[logits > 0].sum(), "a read by index"),
        (lambda self, logits: logits[:, [0]].sum(), "a read by lift_fresh"),
        (lambda self, logits: torch.ones(2).to(logits.device).sum(), "a copy to the device"),
        (lambda self, logits: torch.rand(()), "rand on the host"),
        (lambda self, logits: next(self._count), "two updates differ"),
    ],
)
def test_the_simulation_finds_what_breaks_capture(extra, fault, faults):
    class Faulty(Method):
        _count = iter(range(99))

        def loss(self, model, batch):
            logits = model(batch.images)
            return cross_entropy(logits, batch.labels) + extra(self, logits)

    method = Faulty.model_construct()
    method._count = iter(range(99))
    assert fault in faults(lambda: fit(method))["classifier"]


def test_a_class_of_a_users_is_captured_only_if_it_says_so_itself():
    class Mine(METHODS["pair"]):
        capturable = True

    class Heir(Mine):
        pass

    assert [kind().why_uncapturable() for kind in (METHODS["pair"], Mine)] == [None, None]
    assert "Heir does not set capturable" in Heir().why_uncapturable()


@pytest.fixture
def mocked_cuda(monkeypatch):
    """Takes the loop through its capture on the CPU. The graph that it records does nothing when replayed."""
    state = SimpleNamespace(strict=False, recording=False, replays=0)

    @contextmanager
    def graph(graph, stream):
        state.recording = True
        try:
            yield
        finally:
            state.recording = False

    stream = SimpleNamespace(wait_stream=lambda other: None)
    for name, mock in {
        "Stream": lambda device: stream,
        "current_stream": lambda: stream,
        "stream": nullcontext,
        "graph": graph,
        "CUDAGraph": lambda: SimpleNamespace(replay=lambda: setattr(state, "replays", state.replays + 1)),
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": lambda mode: setattr(state, "strict", mode == "error"),
    }.items():
        monkeypatch.setattr(torch.cuda, name, mock)
    monkeypatch.setattr(loop, "_CAPTURING_DEVICE", "cpu")
    return state


def fit_line(device="cpu", trouble=lambda: None, updates=150, runtime=None, **options):
    """Return the weights found for y = 2x + 1, and what the user was told."""
    notices = []
    with running(Runtime(torch.device(device), notify=notices.append, **(runtime or {}))):
        network, draw = place(nn.Linear(1, 1)), Sampler(torch.randn(100, 1), size=16)
        objective = Objective(network, lambda x: trouble() or mse_loss(network(x).float(), 2 * x + 1), 0.1, clip=10)
        train("fit", [objective], draw, updates=updates, **{"mixed_precision": False} | options)
    return [network.weight.item(), network.bias.item()], notices


def test_after_three_plain_updates_each_is_a_replay(mocked_cuda):
    calls = []
    assert fit_line(trouble=lambda: calls.append((mocked_cuda.strict, mocked_cuda.recording)))[1] == []
    assert calls == [(False, False), (False, False), (True, False), (False, True)] and mocked_cuda.replays == 147


@pytest.mark.parametrize(
    ("when", "reason"),
    [
        ("strict", "waits for the GPU (no)"),
        ("recording", "capture failed (no)"),
        ("streamed", "does not fit"),
        ("asked", "it counts"),
        ("float16", "float16"),
    ],
)
def test_what_cannot_be_captured_is_trained_plainly_and_says_why(when, reason, mocked_cuda, monkeypatch):
    def trouble():
        if getattr(mocked_cuda, when, False):
            raise RuntimeError("no.\nDetails")
        if when == "streamed":
            capture.refuse_capture("the data does not fit")

    monkeypatch.setattr(loop, "half_precision", lambda device: torch.float16)
    options = {"uncapturable": "it counts" if when == "asked" else None, "mixed_precision": when == "float16"}
    weights, (notice,) = fit_line(trouble=trouble, **options)
    assert weights == pytest.approx([2, 1], abs=0.02) and reason in notice
    assert not mocked_cuda.replays and not mocked_cuda.strict


def test_data_on_the_host_refuses_capture(mocked_cuda, monkeypatch):
    monkeypatch.setattr(batches, "current", lambda: Runtime(CUDA))
    update = capture.CapturedUpdate(lambda rate: batches.take(torch.zeros(4), torch.arange(2)), torch.device("cpu"))
    with pytest.raises(capture.CaptureError, match="does not fit on the GPU"):
        update(1.0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", list(METHODS))
def test_on_a_gpu_every_method_is_captured(name):
    with running(Runtime(CUDA, notify=pytest.fail)):
        assert fit(METHODS[name](), updates=10).validation_score > 0


@pytest.mark.gpu
def test_on_a_gpu_captured_updates_learn_and_resume(tmp_path):
    def crash(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_line(CUDA, runtime={"checkpoints": tmp_path, "checkpoint_share": torch.inf, "progress": crash})
    resumed = fit_line(CUDA, runtime={"checkpoints": tmp_path})
    assert resumed == (pytest.approx(fit_line(CUDA)[0], abs=1e-4), []) and resumed[0] == pytest.approx([2, 1], abs=0.02)


@pytest.mark.gpu
@pytest.mark.parametrize("when", ["always", "recording"])
def test_on_a_gpu_a_loss_that_reads_is_trained_plainly(when):
    def read():
        if when == "always" or torch.cuda.is_current_stream_capturing():
            torch.ones((), device=CUDA).item()

    weights, notices = fit_line(CUDA, read)
    assert weights == pytest.approx([2, 1], abs=0.02) and len(notices) == 1
