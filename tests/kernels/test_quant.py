"""`quantize` and `quantized_linear` on a CPU, where the kernels run in the interpreter."""

import io
from dataclasses import replace

import pytest
import torch

from labs.kernels import quantize, quantized_linear
from labs.kernels.interpreter import interpreting
from labs.kernels.quant import fp8_portable, paths
from labs.kernels.quant import packed as packing
from tests.kernels.matmul_cases import DTYPES, LAYOUTS, every_finite_value, operand
from tests.kernels.quant_cases import FORMATS, assert_right, packed_weight
from tests.kernels.tracers import TRACERS

each_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_int4_is_within_half_a_step_and_uses_all_sixteen_levels():
    weight = torch.randn(48, 384) * torch.logspace(-20, 20, 48)[:, None]
    packed = quantize(weight, "int4")
    groups = packed.dequantize().view(48, 3, 128)
    steps = packed.scales.transpose(1, 2).reshape(48, 3, 1).float()
    assert ((groups - weight.view_as(groups)) / steps).abs().max() <= 0.5 + 1e-6
    assert (groups / steps).unique().tolist() == list(range(-8, 8))
    assert (steps.abs() <= weight.view_as(groups).abs().amax(2, keepdim=True) / 7).all()


def test_fp8_puts_each_rows_largest_weight_at_448():
    weight = torch.randn(5, 40) * torch.logspace(-20, 20, 5)[:, None]
    packed = quantize(weight, "fp8")
    assert (packed.codes.view(torch.float8_e4m3fn).float().abs().amax(1) == 448).all()
    allowed = weight.abs() / 16 + packed.scales[:, None] * 2**-10
    assert ((packed.dequantize() - weight).abs() <= allowed).all()


def test_int4_in_groups_of_128_is_at_best_3_87_times_smaller():
    weight = torch.randn(64, 512, dtype=torch.bfloat16)
    assert 3.87 <= weight.nbytes / quantize(weight, "int4").nbytes < 3.88


@each_format
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_zeros_stay_zeros_and_the_extremes_stay_finite(format, dtype):
    largest = torch.finfo(dtype).max
    weight = torch.zeros(4, 256, dtype=dtype)
    weight[1, 128:] = 1
    weight[2, :2] = torch.tensor([largest, -0.92 * largest])
    weight[3] = torch.finfo(dtype).tiny / 4
    values = quantize(weight, format).dequantize()
    assert values.dtype == dtype and values.isfinite().all()
    assert (values[weight == 0] == 0).all()
    torch.testing.assert_close(values[1:3], weight[1:3], rtol=0.07, atol=0)


@each_format
def test_a_large_weight_is_rounded_in_parts_to_the_same_codes(format, monkeypatch):
    weight = torch.randn(200, 70).T
    whole = quantize(weight, format)
    monkeypatch.setattr(packing, "_WEIGHTS_AT_ONCE", 4000)
    assert torch.equal(quantize(weight, format).dequantize(), whole.dequantize())


@each_format
def test_a_saved_weight_loads_without_running_code(format):
    packed = packed_weight(20, 130, format)
    file = io.BytesIO()
    torch.save(packed, file)
    file.seek(0)
    assert torch.equal(torch.load(file, weights_only=True).dequantize(), packed.dequantize())
    assert packed.to("meta").device.type == "meta"


@each_format
@pytest.mark.parametrize(
    ("leading", "outputs", "inputs"),
    [
        ((), 1, 1),
        ((3,), 17, 129),
        ((1, 2), 260, 1100),
        ((2, 3, 5), 260, 1100),
        ((130,), 5, 3),
        ((0,), 4, 8),
        ((2, 0), 4, 8),
        ((2,), 0, 8),
        ((2,), 4, 0),
    ],
    ids=str,
)
def test_any_shape(format, leading, outputs, inputs):
    packed = packed_weight(outputs, inputs, format)
    x = torch.randn(*leading, inputs)
    bias = torch.randn(2 * outputs)[::2]
    assert_right(quantized_linear(x, packed, bias), x, packed, bias)


@each_format
@pytest.mark.parametrize(("layout", "dtype"), list(zip(LAYOUTS, DTYPES * 3, strict=False)), ids=str)
def test_any_strides_and_dtype(format, layout, dtype):
    packed = packed_weight(19, 150, format)
    x = operand(3, 150, dtype, layout)
    assert_right(quantized_linear(x, packed), x, packed)


@each_format
def test_leading_axes_that_cannot_be_merged(format):
    packed = packed_weight(8, 20, format)
    x = torch.randn(3, 2, 20).transpose(0, 1)
    assert_right(quantized_linear(x, packed), x, packed)


def test_without_fp8_instructions_every_float16_gets_the_code_that_torch_gives_it():
    values = every_finite_value(torch.float16)
    x = values[values.abs() <= 448][None, :]  # its scale is 1, and it is too long to hold
    with interpreting():
        codes, scales = fp8_portable.quantize_rows(x, x.shape[1], paths.INTERPRETER)
    assert scales.item() == 1
    assert torch.equal(codes.view(torch.float8_e4m3fn).float(), x.to(torch.float8_e4m3fn).float())


@each_format
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_non_finite_input_spoils_its_own_row_and_no_other(format, bad):
    packed = packed_weight(9, 40, format)
    x = torch.randn(3, 40)
    x[1, 7] = bad
    x[2] = 0
    out = quantized_linear(x, packed)
    assert not out[1].isfinite().any()
    assert_right(out[::2].clone(), x[::2], packed)


@each_format
@pytest.mark.parametrize("leading", [(), (2, 3)], ids=str)
def test_gradients_reach_x_and_the_bias(format, leading):
    packed = packed_weight(10, 140, format)
    x = torch.randn(*leading, 140, requires_grad=True)
    bias = torch.randn(10, requires_grad=True)
    upstream = torch.randn(*leading, 10)
    ours = torch.autograd.grad(quantized_linear(x, packed, bias), (x, bias), upstream)
    plain = torch.autograd.grad(x @ packed.dequantize().T + bias, (x, bias), upstream)
    torch.testing.assert_close(ours, plain)


def test_a_result_that_needs_a_gradient_can_be_changed_in_place():
    packed = packed_weight(10, 16, "int4")
    x = torch.randn(2, 3, 16, requires_grad=True)
    quantized_linear(x, packed).mul_(2).sum().backward()
    torch.testing.assert_close(x.grad[0, 0], 2 * packed.dequantize().sum(0))


def test_a_parameter_is_quantised_without_its_gradient():
    assert not quantize(torch.nn.Linear(8, 4).weight, "fp8").dequantize().requires_grad


def test_autocast_chooses_the_dtype():
    packed = packed_weight(4, 8, "int4")
    x = torch.randn(2, 8)
    with torch.autocast("cpu", torch.bfloat16):
        few = quantized_linear(x, packed, torch.zeros(4))
        many = quantized_linear(x.repeat(5, 1), packed)
    assert_right(few, x.bfloat16(), packed)
    assert_right(many, x.repeat(5, 1).bfloat16(), packed)


@pytest.mark.parametrize("tracer", ["make_fx", "export", "vmap", "compile"])
def test_a_tracer_sees_the_kernel(tracer):
    packed = packed_weight(6, 20, "int4")

    def layer(x):
        return quantized_linear(x, packed)

    if tracer == "compile":
        traced = torch.compile(layer, fullgraph=True, backend="aot_eager")
    else:
        traced = TRACERS[tracer](layer, torch.randn(2, 20))
    x = torch.randn(2, 20)
    assert_right(traced(x), x, packed)


ONES = torch.ones(4, 8)
PACKED = quantize(ONES, "int4")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: quantize(ONES, "int8"), ValueError, "'int4' or 'fp8'"),
        (lambda: quantize(ONES[0], "int4"), ValueError, r"\[outputs, inputs\]"),
        (lambda: quantize(ONES.int(), "int4"), TypeError, "float32"),
        (lambda: quantize(ONES * torch.inf, "int4"), ValueError, "infinity"),
        (lambda: quantize(ONES * torch.nan, "fp8"), ValueError, "NaN"),
        (lambda: quantized_linear(ONES, ONES), TypeError, "must come from quantize"),
        (lambda: quantized_linear(ONES.T, PACKED), ValueError, r"x must be \[..., 8\]"),
        (lambda: quantized_linear(ONES[0, 0], PACKED), ValueError, r"x must be \[..., 8\]"),
        (lambda: quantized_linear(ONES.double(), PACKED), TypeError, "float32"),
        (lambda: quantized_linear(ONES, PACKED, ONES[0]), ValueError, r"bias must be \[4\]"),
        (lambda: quantized_linear(ONES, PACKED, ONES[:, 0].half()), TypeError, "dtypes must"),
        (lambda: quantized_linear(ONES, PACKED.to("meta")), ValueError, "packed.to"),
        (lambda: PACKED.to(torch.float16), TypeError, "takes a device"),
        (lambda: replace(PACKED, shape=(40, 8)), ValueError, "codes of an int4 weight"),
        (lambda: replace(PACKED, scales=PACKED.scales.half()), ValueError, "scales of an int4"),
    ],
)
def test_bad_input_is_refused_in_words(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("dtype", [torch.int8, torch.bool, "float16"], ids=str)
def test_values_come_back_only_as_floats(dtype):
    with pytest.raises(TypeError, match="floating-point dtype"):
        quantize(torch.randn(4, 8), "int4").dequantize(dtype)
