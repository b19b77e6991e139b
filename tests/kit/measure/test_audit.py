"""Honest functions are timed, however random or stateful, and misleading ones are still refused."""

import dataclasses
import random
from collections import UserDict, namedtuple
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from labs.kit.measure import methods
from labs.kit.measure.audit import audit
from labs.kit.measure.backend import MisleadingBenchmark, _device_to_time
from labs.kit.measure.nested import leaves
from labs.kit.measure.torch_backend import TorchBackend
from tests.kit.measure.test_methods import DEVICES, METHODS, inputs_on, needs_gpu

Pair = namedtuple("Pair", "x y")


@dataclasses.dataclass(frozen=True)
class Batch:
    x: torch.Tensor
    name: str = "train"


@pytest.fixture(autouse=True)
def seeded_with_a_small_cache(monkeypatch):
    torch.manual_seed(0)
    random.seed(0)
    monkeypatch.setattr("labs.kit.measure.torch_backend.cpu_cache_bytes", lambda: 2**14)


def training(device="cpu", optimizer=torch.optim.AdamW, lr=0.01, dtype=torch.float32):
    layers = nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.5), nn.Linear(16, 4)
    model = nn.Sequential(*layers).to(device, dtype)
    update = optimizer(model.parameters(), lr=lr)

    def step(batch):
        update.zero_grad()
        loss = nn.functional.cross_entropy(model(batch["x"]), batch["labels"])
        loss.backward()
        update.step()
        return loss

    def make_inputs():
        x = torch.randn(32, 8, device=device, dtype=dtype)
        return ({"x": x, "labels": torch.randint(4, (32,), device=device)},)

    return step, make_inputs


def timed(fn, make_inputs):
    return len(methods.host_clock(fn, make_inputs, 2).seconds) == 2


def cached_by_address(fn):
    cache = {}

    def cached(inputs):
        x = leaves(inputs)[0]
        if x.data_ptr() not in cache:
            cache[x.data_ptr()] = x, fn(inputs)
        return cache[x.data_ptr()][1]

    return cached


@pytest.mark.parametrize("method", METHODS)
def test_each_method_times_a_training_step(method):
    assert len(method(*training(), 2).seconds) == 2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.AdamW])
@pytest.mark.parametrize("lr", [1e-5, 1e-2, 1.0])
def test_a_training_step_is_never_taken_for_a_cached_one(device, dtype, optimizer, lr):
    step, make_inputs = training(device, optimizer, lr, dtype)
    assert all(timed(step, make_inputs) for _ in range(5))
    assert timed(lambda batch: {"loss": step(batch).item()}, make_inputs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", METHODS)
def test_dropout_is_timed(method, device):
    assert len(method(nn.Dropout(0.9), inputs_on(device, 512), 2).seconds) == 2


def test_other_sources_of_chance_and_awkward_results_are_timed():
    generator = torch.Generator().manual_seed(0)
    history = []
    for fn in (
        lambda x: x * torch.rand(x.shape, generator=generator),
        lambda x: x.mean() + random.random(),
        lambda x: torch.multinomial(x[:2].softmax(0), 1),
        lambda x: history.append(x.clone()) or torch.cat(history),
        lambda x: x.masked_fill(x < 0, -torch.inf),
        lambda x: x[x > 0],
        lambda x: 1j * x,
        lambda x: 1e-60 * x.double(),
        lambda x: Batch(2 * x),
        lambda x: (2 * x).numpy(),
    ):
        assert timed(fn, inputs_on("cpu", 64))


def test_a_sparse_input_is_timed():
    assert timed(torch.matmul, lambda: (torch.randn(4, 4).to_sparse(), torch.randn(4, 8)))


def test_a_gradient_left_on_an_input_is_timed():
    def backward(x):
        x.square().sum().backward()
        return x.grad

    assert timed(backward, lambda: (torch.randn(8, requires_grad=True),))


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: {"a": [1, {"x": x}]}, lambda each: each["a"][1]["x"]),
        (lambda x: UserDict(x=x), lambda each: each["x"]),
        (lambda x: Pair(x, random.random()), lambda each: each.x * each.y),
        (lambda x: SimpleNamespace(x=x), lambda each: each.x),
        (lambda x: [nn.Tanh(), x], lambda each: each[0](each[1])),
        (lambda x: {"x": x}, lambda each: each.setdefault("y", each["x"])),
        (Batch, lambda each: each.x),
    ],
)
def test_inputs_may_be_nested(wrap, unwrap):
    def make_inputs():
        return (wrap(torch.randn(1024)),)

    def fn(inputs):
        return 2 * unwrap(inputs)

    assert "rotating through 8 inputs" in methods.fresh_inputs(fn, make_inputs, 2).how
    stale = fn(*make_inputs())
    with pytest.raises(MisleadingBenchmark, match="cached"):
        timed(lambda inputs: stale, make_inputs)


def test_the_callers_data_is_left_as_it_was():
    data = torch.randn(64, 8)
    kept = data.clone()
    rows = iter(data)
    assert timed(torch.sin, lambda: (next(rows),))
    assert torch.equal(data, kept)


def test_a_cache_is_noticed_behind_chance_or_state():
    step, make_inputs = training()
    double = cached_by_address(lambda batch: 2 * batch["x"])
    for fn in (
        cached_by_address(step),
        cached_by_address(lambda batch: batch["x"] * random.random()),
        lambda batch: nn.functional.dropout(double(batch)),
        lambda batch: double(batch) + batch["x"],
        lambda batch: torch.randn(8),
    ):
        with pytest.raises(MisleadingBenchmark, match="cached"):
            timed(fn, make_inputs)


def test_a_training_step_that_finishes_after_the_timer_is_noticed():
    """A stand-in for another stream: the loss is written only when the whole device is awaited."""
    step, make_inputs = training()
    backend = TorchBackend(torch.device("cpu"))
    pending = []

    def late(batch):
        pending.append((torch.zeros(()), step(batch).detach()))
        return pending[-1][0]

    backend.wait = lambda result=None: [out.copy_(loss) for out, loss in pending]
    with pytest.raises(MisleadingBenchmark, match="another stream"):
        audit(backend, late, make_inputs)


def test_a_nan_or_a_change_of_shape_is_named():
    with pytest.raises(MisleadingBenchmark, match="NaN"):
        timed(torch.log, inputs_on("cpu", 64))
    sizes = iter(range(1, 99))
    with pytest.raises(ValueError, match="same shapes"):
        timed(torch.sin, lambda: (torch.randn(next(sizes)),))


def test_the_accelerator_is_timed_wherever_its_array_comes():
    assert _device_to_time({"host": "cpu", "card": "cuda"}) == "card"
    with pytest.raises(ValueError, match="a and b"):
        _device_to_time({"a": "cuda", "b": "cuda"})
    with pytest.raises(ValueError, match="meta cannot be timed"):
        timed(lambda x: x.to("meta"), inputs_on("cpu"))


@needs_gpu
def test_a_batch_that_the_function_moves_to_the_gpu_is_timed_there():
    assert "CUDA events" in methods.device_clock(lambda x: 2 * x.cuda(), inputs_on("cpu"), 2).how


def test_inputs_too_small_to_fill_the_cache_are_evicted_and_used_once(monkeypatch):
    log = []
    monkeypatch.setattr(methods, "MAX_POOL", 4)
    monkeypatch.setattr(TorchBackend, "evict", lambda self: log.append("evict"))
    methods.fresh_inputs(lambda x: log.append(x.data_ptr()) or 2 * x, inputs_on("cpu", 2), 6)
    assert log[-7] == "evict" and len(set(log[-6:])) == 6
