"""`quantized_linear` on a real GPU. Skipped without one."""

import pytest
import torch

from labs.kernels import quantize, quantized_linear
from labs.kernels.gpus import Gpu
from labs.kernels.quant import paths
from tests.kernels.matmul_cases import operand
from tests.kernels.quant_cases import FORMATS, assert_right, packed_weight

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
each_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def check(x, packed, bias=None):
    """torch will hand the poisoned block out again, so an unwritten tile cannot look right."""
    x.new_full((len(x), packed.shape[0]), torch.nan)
    assert_right(quantized_linear(x, packed, bias), x, packed, bias)


@each_format
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("outputs", [264, 17000])
def test_every_batch_on_a_ragged_layer(format, dtype, outputs):
    packed = packed_weight(outputs, 1104, format, "cuda")
    bias = torch.randn(outputs, dtype=dtype, device="cuda")
    for rows in (1, 7, 13, 17, 50, 100, 200, 1100):
        check(torch.randn(rows, 1104, dtype=dtype, device="cuda"), packed, bias)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("outputs", "inputs"),
    [
        (17, 512),
        (264, 5632),
        (6001, 2560),
        (12345, 2048),
        (17000, 1536),
        (29001, 1024),
        (50257, 512),
    ],
)
def test_small_batches_in_whole_steps(dtype, outputs, inputs):
    """On Hopper these take the ring, with from one to seven turns, and from one step up."""
    packed = packed_weight(outputs, inputs, "int4", "cuda")
    bias = torch.randn(outputs, dtype=dtype, device="cuda")
    for rows in (1, 8, 9, 16):
        check(torch.randn(rows, inputs, dtype=dtype, device="cuda"), packed, bias)
    check(torch.randn(13, inputs + 24, dtype=dtype, device="cuda")[:, 8:-16], packed)


@each_format
@pytest.mark.parametrize(
    ("rows", "outputs", "inputs"),
    [(1, 1, 1), (3, 17, 129), (12, 17001, 16), (40, 17001, 3), (600, 4104, 5)],
)
def test_sides_smaller_than_a_tile(format, rows, outputs, inputs):
    x = torch.randn(rows, inputs, dtype=torch.bfloat16, device="cuda")
    check(x, packed_weight(outputs, inputs, format, "cuda"))


@each_format
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_x_may_lie_in_columns(format, dtype):
    packed = packed_weight(17000, 264, format, "cuda")
    for rows in (3, 40):
        check(operand(rows, 264, dtype, "columns", "cuda"), packed)


@each_format
def test_the_kernels_for_a_t4_are_right_too(format):
    packed = packed_weight(264, 1104, format, "cuda")
    x = torch.randn(3, 1104, dtype=torch.float16, device="cuda")
    operands = Gpu(capability=75, sms=40), x, packed.codes, packed.scales, None
    if format == "int4":
        (out,) = paths.int4_product(*operands, 264)
    else:
        (out,) = paths.fp8_product(*operands)
    assert_right(out, x, packed)


@pytest.mark.parametrize("outputs", [1001, 4001, 8001])
def test_the_tiles_for_narrow_fp8_layers(outputs):
    packed = packed_weight(outputs, 2600, "fp8", "cuda")
    bias = torch.randn(outputs, dtype=torch.bfloat16, device="cuda")
    for rows in (1, 16, 17, 64, 100):
        check(torch.randn(rows, 2600, dtype=torch.bfloat16, device="cuda"), packed, bias)


@pytest.mark.parametrize("rows", [1, 64, 1024])
def test_a_long_fp8_sum_keeps_its_small_terms(rows):
    """Left in Hopper's tensor cores, a sum this large would no longer notice them."""
    row = torch.full((8192,), 2.0, dtype=torch.bfloat16, device="cuda")
    row[0] = 448
    out = quantized_linear(row.expand(rows, -1), quantize(row.expand(4096, -1), "fp8"))
    exact = torch.full_like(out, 448**2 + 8191 * 4)
    torch.testing.assert_close(out, exact, rtol=0.01, atol=0)


@each_format
@pytest.mark.parametrize(("rows", "inputs"), [(7, 1104), (13, 4096), (50, 1104), (1100, 1104)])
def test_a_graph_gives_the_bits_of_a_plain_call_on_new_values(format, rows, inputs):
    packed = packed_weight(17000, inputs, format, "cuda")
    x = torch.randn(rows, inputs, dtype=torch.bfloat16, device="cuda")
    bias = torch.randn(17000, dtype=torch.bfloat16, device="cuda")
    quantized_linear(x, packed, bias)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = quantized_linear(x, packed, bias)
    for _ in range(5):
        x.normal_()
        graph.replay()
        assert torch.equal(out, quantized_linear(x, packed, bias))


@each_format
@pytest.mark.parametrize("inputs", [1024, 1104])
def test_a_nan_spoils_its_own_row_and_no_other(format, inputs):
    packed = packed_weight(17000, inputs, format, "cuda")
    bias = torch.randn(17000, dtype=torch.bfloat16, device="cuda")
    for rows in (7, 50, 1100):
        x = torch.randn(rows, inputs, dtype=torch.bfloat16, device="cuda")
        x[0, -1] = torch.nan
        out = quantized_linear(x, packed, bias)
        assert out[0].isnan().all()
        assert_right(out[1:], x[1:], packed, bias)
