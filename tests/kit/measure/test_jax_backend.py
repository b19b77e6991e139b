import re

import jax
import numpy as np
import pytest

from labs.kit.measure import jax_backend, methods
from labs.kit.measure.backend import MisleadingBenchmark

rng = np.random.default_rng(0)
sine = jax.jit(jax.numpy.sin)


def make_inputs():
    return (jax.device_put(rng.random((8192, 128), dtype=np.float32)),)


@pytest.mark.parametrize(
    "method",
    [methods.host_clock, methods.fresh_inputs, methods.device_clock, methods.loop_difference],
)
def test_each_method_times_jax(method):
    assert len(method(sine, make_inputs, 3).seconds) == 3


def test_a_cached_result_is_noticed():
    stale = sine(*make_inputs())
    with pytest.raises(MisleadingBenchmark, match="cached"):
        methods.host_clock(lambda x: stale, make_inputs)


def test_the_compiler_leaves_the_call_inside_the_loop(monkeypatch):
    """Otherwise T(32) − T(16) would be the time of nothing."""
    backend, inputs = jax_backend.JaxBackend(jax.devices()[0]), make_inputs()
    counts, real = [], jax_backend.seconds_per_call
    monkeypatch.setattr(
        jax_backend,
        "seconds_per_call",
        lambda spans, n: counts.append(len(spans)) or real(spans, n),
    )
    for calls in (4, 8):
        loop = jax_backend.jitted_loop(sine, calls)
        np.testing.assert_array_equal(loop(*inputs), sine(*inputs))
        backend.device_seconds(loop, [inputs], 1)
    hlo = loop.lower(*inputs).compile().as_text()
    assert len(re.findall(r" sine\(", hlo)) == 2  # the first call, and the loop's
    assert counts[1] >= counts[0] + 4


def plane(name, line, *spans):
    events = "".join(
        f"events {{ metadata_id: 1 offset_ps: {start * 1000} duration_ps: {length * 1000} }}"
        for start, length in spans
    )
    return f'planes {{ name: "{name}" lines {{ name: "{line}" {events} }} }}'


@pytest.mark.parametrize(
    ("platform", "device", "line", "summary"),
    [
        ("tpu", "/device:TPU:0", "XLA Ops", "XLA Modules"),
        ("gpu", "/device:GPU:0", "Stream #13(Compute)", "XLA Ops"),
    ],
)
def test_only_the_devices_own_operations_count(platform, device, line, summary):
    """A made-up profile: two calls, each a loop with one operation inside and one after."""
    text = (
        plane(device, line, (0, 50), (10, 20), (70, 10), (500, 60), (510, 20), (580, 10))
        + plane(device, summary, (0, 90), (500, 100))
        + plane("/host:CPU", line, (0, 999))
    )
    spans = jax_backend.operations(jax.profiler.ProfileData.from_text_proto(text), platform)
    assert jax_backend.seconds_per_call(spans, 2) == pytest.approx([60e-9, 70e-9])


@pytest.mark.parametrize("spans", [[], [(0, 1)] * 3])
def test_a_profile_that_does_not_split_into_calls_is_refused(spans):
    with pytest.raises(RuntimeError, match="cannot say"):
        jax_backend.seconds_per_call(spans, 2)


def test_time_is_given_for_each_operation():
    two_steps = jax.jit(lambda x: jax.numpy.sin(x).T @ x)
    seconds = jax_backend.JaxBackend(jax.devices()[0]).seconds_by_operation(
        two_steps, [make_inputs()], 3
    )
    assert len(seconds) >= 2 and min(seconds.values()) > 0


@pytest.mark.parametrize("method", [methods.host_clock, methods.loop_difference])
def test_a_training_step_with_dropout_and_nested_inputs_is_timed(method):
    @jax.jit
    def step(state, batch):
        key, next_key = jax.random.split(state["key"])
        kept = batch["x"] * jax.random.bernoulli(key, 0.5, batch["x"].shape)
        loss, slope = jax.value_and_grad(lambda w: ((kept @ w) ** 2).mean())(state["w"])
        return {"key": next_key, "w": state["w"] - 0.1 * slope}, loss

    def nested_inputs():
        return {"key": jax.random.key(0), "w": jax.numpy.ones(128)}, {"x": make_inputs()[0]}

    assert len(method(step, nested_inputs, 2).seconds) == 2


def test_a_function_that_draws_its_own_keys_is_timed():
    keys = map(jax.random.key, range(999))

    def dropout(x):
        return x * jax.random.bernoulli(next(keys), 0.5, x.shape)

    assert len(methods.host_clock(dropout, make_inputs, 2).seconds) == 2


def test_a_donated_input_is_named_and_donated_state_is_timed():
    add = jax.jit(lambda total, x: total + x, donate_argnums=0)
    with pytest.raises(ValueError, match="donates an input"):
        methods.host_clock(add, lambda: make_inputs() + make_inputs())
    state = list(make_inputs())

    def step(x):
        state[0] = add(state[0], x)
        return state[0]

    assert len(methods.host_clock(step, make_inputs, 2).seconds) == 2
