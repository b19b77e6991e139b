"""`labs.kernels.matmul` on a CPU: values, gradients and errors."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import forward_ad

import labs.kernels
from labs.kernels import matmul
from tests.kernels.matmul_cases import (
    DTYPES,
    LAYOUTS,
    assert_right,
    bias_for,
    every_finite_value,
    operand,
)
from tests.kernels.tracers import TRACERS

sides = st.sampled_from([0, 1, 2, 16, 127, 128, 129]) | st.integers(1, 270)
layouts = st.sampled_from(LAYOUTS)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_matmul_is_exported():
    assert "matmul" in labs.kernels.__all__


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(sides, sides, sides, st.sampled_from(DTYPES), layouts, layouts, st.booleans(), st.booleans())
def test_agrees_with_float64(m, n, k, dtype, a_layout, b_layout, biased, gelu):
    a, b = operand(m, k, dtype, a_layout), operand(k, n, dtype, b_layout)
    bias = bias_for(b) if biased else None
    assert_right(matmul(a, b, bias=bias, activation="gelu" if gelu else None), a, b, bias, gelu)


def test_bf16_is_right_although_the_interpreter_gets_it_wrong():
    ones = torch.ones(16, 16, dtype=torch.bfloat16)
    assert torch.equal(matmul(ones, ones), 16 * ones)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_empty_sum_is_zero_before_bias_and_activation(dtype):
    a, b = operand(3, 0, dtype), operand(0, 5, dtype)
    assert torch.equal(matmul(a, b), torch.zeros(3, 5, dtype=dtype))
    bias = bias_for(b)
    assert_right(matmul(a, b, bias=bias, activation="gelu"), a, b, bias, gelu=True)


def test_a_short_last_band_is_covered():
    a, b = operand(2048 + 300, 8, torch.float32), operand(8, 130, torch.float32)
    assert_right(matmul(a, b), a, b)


def test_fp32_keeps_all_of_its_bits():
    a = torch.tensor([[1 + 2.0**-23]])
    assert torch.equal(matmul(a, torch.ones(1, 1)), a)


def test_gelu_is_right_for_every_fp16_value():
    values = every_finite_value(torch.float16).view(-1, 128)
    identity = torch.eye(128, dtype=torch.float16)
    assert_right(matmul(values, identity, activation="gelu"), values, identity, gelu=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_gelu_passes_on_nan_and_infinity(dtype):
    a = torch.tensor([[torch.nan], [torch.inf]], dtype=dtype)
    out = matmul(a, torch.ones(1, 1, dtype=dtype), activation="gelu")
    torch.testing.assert_close(out, a, equal_nan=True)


def test_a_lazily_negated_view_is_negated():
    a, b = torch.randn(4, 4, dtype=torch.complex64).conj().imag, torch.randn(4, 4)
    assert a.is_neg()
    assert_right(matmul(a, b), a, b)


def test_no_torch_matmul_runs_forward_or_backward():
    a, b = torch.randn(8, 8, requires_grad=True), torch.randn(8, 8, requires_grad=True)
    with torch.profiler.profile(acc_events=True) as profile:
        matmul(a, b).sum().backward()
    ran = {event.name for event in profile.events()}
    assert "aten::sum" in ran
    assert not ran & {"aten::mm", "aten::addmm", "aten::bmm", "aten::matmul"}


@pytest.mark.parametrize("activation", [None, "gelu"])
@pytest.mark.parametrize("trained", [(0, 1, 2), (0,), (1,), (2,)])
def test_gradients_agree_with_torch(activation, trained):
    ours = [torch.randn(9, 20), torch.randn(20, 7), torch.randn(7)]
    theirs = [tensor.double() for tensor in ours]
    for index in trained:
        ours[index].requires_grad_()
        theirs[index].requires_grad_()
    weights = torch.randn(9, 7)
    matmul(ours[0], ours[1], bias=ours[2], activation=activation).backward(weights)
    linear = theirs[0] @ theirs[1] + theirs[2]
    (torch.nn.functional.gelu(linear) if activation else linear).backward(weights.double())
    for index in trained:
        torch.testing.assert_close(ours[index].grad, theirs[index].grad.float())


def test_second_derivatives_agree_with_torch():
    a = torch.randn(5, 5, requires_grad=True)

    def second_derivative(product):
        (first,) = torch.autograd.grad(product(a, a).square().sum(), a, create_graph=True)
        return torch.autograd.grad(first.sum(), a)

    torch.testing.assert_close(
        second_derivative(matmul), second_derivative(torch.matmul), rtol=1e-4, atol=1e-4
    )


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_forward_mode_tangent_is_refused_not_dropped():
    a = torch.randn(2, 2)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        matmul(forward_ad.make_dual(a, a), a)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("b_dtype", [torch.float32, torch.bfloat16])
def test_autocast_is_as_for_torch(dtype, b_dtype):
    inputs = [torch.randn(7), torch.randn(9, 20), torch.randn(20, 7).to(b_dtype)]
    bias, a, b = (each.requires_grad_() for each in inputs)
    with torch.autocast("cpu", dtype):
        got = [matmul(a, b), matmul(a, b, bias=bias)]
        want = [torch.matmul(a, b), torch.addmm(bias, a, b)]
    torch.testing.assert_close(got, want)
    gradients = (torch.autograd.grad(outs[1].sum(), inputs) for outs in (got, want))
    torch.testing.assert_close(*gradients, atol=0.02, rtol=0.02)


@pytest.mark.parametrize("trained", [False, True])
def test_under_torch_compile(trained):
    inputs = [torch.randn(shape, requires_grad=trained) for shape in [(9, 20), (20, 7), (7,)]]

    def layer(a, b, bias):
        return matmul(2 * a, b, bias=bias, activation="gelu")

    torch.compiler.reset()
    traced = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    outs = traced(*inputs), layer(*inputs)
    torch.testing.assert_close(*outs)
    if trained:
        torch.testing.assert_close(*(torch.autograd.grad(out.sum(), inputs) for out in outs))


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.filterwarnings("ignore")
def test_a_tracer_sees_the_call(tracer):
    a, b = torch.randn(2, 5, 5)
    traced = TRACERS[tracer](lambda a, b: matmul(a, b), a, b)
    assert_right(traced(b, a), b, a)


def test_a_functional_gradient_is_refused_not_dropped():
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.grad(lambda a: matmul(a, a).sum())(torch.randn(2, 2))


A, B = torch.ones(2, 3), torch.ones(3, 4)


@pytest.mark.parametrize(
    ("a", "b", "options", "error", "message"),
    [
        (A.numpy(), B, {}, TypeError, "a must be a torch.Tensor, not ndarray"),
        (A, None, {}, TypeError, "b must be a torch.Tensor"),
        (A, B, {"bias": 1.0}, TypeError, "bias must be a torch.Tensor"),
        (A.to_sparse(), B, {}, TypeError, "a must be a dense tensor"),
        (A.double(), B.double(), {}, TypeError, "not torch.float64"),
        (A, B.int(), {}, TypeError, "b must be bfloat16, float16 or float32"),
        (A, B.half(), {}, TypeError, "a is torch.float32 and b is torch.float16"),
        (A, B, {"bias": B[0].half()}, TypeError, "bias is torch.float16"),
        (A, B.to("meta"), {}, ValueError, "a is on cpu and b is on meta"),
        (A.to("meta"), B.to("meta"), {}, ValueError, "not on meta"),
        (A[0], B, {}, ValueError, r"a is \[3\]"),
        (A, B[None], {}, ValueError, r"b is \[1, 3, 4\]"),
        (A, B.T, {}, ValueError, r"a is \[2, 3\] and b is \[4, 3\]"),
        (A, B, {"bias": A[0]}, ValueError, r"bias must be \[4\]"),
        (A, B, {"bias": B[:1]}, ValueError, r"not \[1, 4\]"),
        (A, B, {"activation": "relu"}, ValueError, "None or 'gelu', not 'relu'"),
    ],
)
def test_a_wrong_argument_is_named(a, b, options, error, message):
    with pytest.raises(error, match=message):
        matmul(a, b, **options)
