"""`rms_norm`, `swiglu`, `rope` and `linear_cross_entropy`, in the interpreter."""

import pytest
import torch

from labs.kernels import linear_cross_entropy, rms_norm, rope, swiglu
from labs.kernels.fused import loss_chunks, loss_kernels, norm_kernels, rope_kernels, swiglu_kernels
from tests.kernels.compiling import MAX_SHARED_BYTES, compile_launches
from tests.kernels.fused_cases import (
    DTYPES,
    LAYOUTS,
    assert_accurate,
    both_passes,
    case,
    plain_loss,
    plain_norm,
)

SHAPES = {
    "rms_norm": (2, 5, 77),
    "residual": (3, 3, 576),
    "swiglu": (2, 3, 300),
    "rope": (2, 5, 3, 1, 24, 2),
    "loss": (7, 24, 101),
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("kernel", SHAPES)
@pytest.mark.parametrize(("dtype", "layout"), list(zip(DTYPES, LAYOUTS, strict=True)), ids=str)
def test_the_error_is_at_most_twice_pytorchs(kernel, dtype, layout):
    assert_accurate(kernel, SHAPES[kernel], dtype, layout)


@pytest.mark.parametrize(
    ("kernel", "shape"),
    [
        ("rms_norm", (3,)),
        ("residual", (3, 8193)),
        ("swiglu", (1,)),
        ("swiglu", (2, 2049)),
        ("residual", (150, 576)),
        ("swiglu", (20, 2048)),
        ("rope", (2, 150, 2, 2, 128, 1)),
        ("rope", (1, 1, 1, 1, 2, 1)),
        ("loss", (2, 8, 40_000)),
        ("loss", (2, 8, 1)),
    ],
    ids=str,
)
def test_any_width(kernel, shape):
    assert_accurate(kernel, shape, torch.float16)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_losss_error_does_not_grow_with_the_chunks(monkeypatch, dtype):
    monkeypatch.setattr(loss_chunks, "chunk_size", lambda *_: 1)
    assert_accurate("loss", (32, 16, 20), dtype)


def test_a_chunk_is_a_part_of_the_logits_and_under_a_gibibyte():
    assert loss_chunks.chunk_size(16384, 128_256, 2) == 3328
    assert loss_chunks.chunk_size(4096, 32_000, 4) == 1024
    assert loss_chunks.chunk_size(0, 10, 4) > 0


@pytest.mark.parametrize("tokens", [0, 3])
def test_with_no_label_left_the_loss_is_nan_and_the_gradients_are_zero(tokens):
    inputs = [torch.randn(tokens, 8), torch.randn(11, 8)]
    labels = [torch.full((tokens,), -100)]
    got = both_passes(linear_cross_entropy, inputs, labels)
    torch.testing.assert_close(got, both_passes(plain_loss, inputs, labels), equal_nan=True)


def test_microbatches_with_one_divisor_add_up_to_the_whole_batch():
    _, _, inputs, (labels,) = case("loss", (6, 8, 11))

    def accumulated(x, weight, labels):
        parts = slice(0, 1), slice(1, 2), slice(2, 6)  # the second has no label
        return sum(linear_cross_entropy(x[p], weight, labels[p], divisor=4) for p in parts)

    got = both_passes(accumulated, inputs, [labels])
    torch.testing.assert_close(got, both_passes(plain_loss, inputs, [labels]))


def test_fp16_gradients_do_not_underflow_before_the_loss_scale_comes():
    _, _, (x, weight), (labels,) = case("loss", (3, 8, 500))
    x = x.half().requires_grad_()
    weight = weight.half()
    (linear_cross_entropy(x, weight, labels, divisor=2**25) * 2**24).backward()
    wide = x.detach().float().requires_grad_()
    plain_loss(wide, weight.float(), labels).backward()  # of two labels
    torch.testing.assert_close(x.grad.float(), wide.grad, atol=2e-3, rtol=2e-3)


def test_a_second_backward_pass_gives_the_same_gradients():
    _, _, (x, weight), (labels,) = case("loss", (3, 8, 11))
    loss = 3 * linear_cross_entropy(x, weight.requires_grad_(), labels)
    first = torch.autograd.grad(loss, weight, retain_graph=True)[0].clone()
    assert torch.equal(first, torch.autograd.grad(loss, weight)[0])


@pytest.mark.parametrize("label", [11, -1, -7])
def test_a_label_outside_the_vocabulary_is_refused(label):
    with pytest.raises(RuntimeError, match="out of bounds"):
        linear_cross_entropy(torch.randn(1, 8), torch.randn(11, 8), torch.tensor([label]))


def test_extreme_gates_and_logits_stay_finite():
    gate = torch.tensor([-1e4, -100.0, 0.0, 100.0, 1e4])
    ours, plain, _, _ = case("swiglu", (5,))
    inputs = [gate, torch.ones(5)]
    torch.testing.assert_close(both_passes(ours, inputs, []), both_passes(plain, inputs, []))
    inputs, labels = [torch.ones(1, 1), gate[:, None]], [torch.tensor([0])]
    got = both_passes(linear_cross_entropy, inputs, labels)
    torch.testing.assert_close(got, both_passes(plain_loss, inputs, labels))


def test_a_norm_promotes_mixed_dtypes_and_takes_no_rows():
    x, weight, residual = torch.randn(2, 9).half(), torch.randn(9), torch.randn(2, 9)
    ours, plain, _, _ = case("residual", (1,))
    for rows in (2, 0):
        inputs = [x[:rows], weight, residual[:rows]]
        torch.testing.assert_close(both_passes(ours, inputs, []), both_passes(plain, inputs, []))


@pytest.mark.parametrize("used", [slice(0, 1), slice(1, 2), slice(0, 2)], ids=str)
def test_either_result_of_a_norm_may_go_unused(used):
    inputs = [torch.randn(2, 9), torch.randn(9)]

    def only(function):
        return lambda x, weight: sum(function(x, weight)[used]) + weight

    got = both_passes(only(lambda x, w: rms_norm(x, w, residual=x)), inputs, [])
    want = both_passes(only(lambda x, w: (plain_norm(2 * x, w), 2 * x)), inputs, [])
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("kernel", SHAPES)
def test_torch_compile_sees_one_graph(kernel):
    ours, _, inputs, others = case(kernel, SHAPES[kernel])
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    want = both_passes(ours, inputs, others)
    torch.testing.assert_close(both_passes(compiled, inputs, others), want)


@pytest.mark.parametrize("kernel", ["rms_norm", "swiglu", "rope", "loss"])
def test_a_second_derivative_is_refused(kernel):
    ours, _, inputs, others = case(kernel, SHAPES[kernel])
    out = ours(inputs[0].requires_grad_(), *inputs[1:], *others)
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(
            out[0].sum() if out.__class__ is tuple else out.sum(), inputs[0], create_graph=True
        )


ROWS, HEADS, ANGLES = torch.ones(3, 4), torch.ones(1, 3, 2, 4), torch.ones(1, 3, 4)
LABELS = torch.zeros(3, dtype=torch.long)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rms_norm(ROWS, ROWS), r"weight must be \[width\]"),
        (lambda: rms_norm(ROWS, ROWS[0], residual=ROWS[:1]), "must match"),
        (lambda: rms_norm(ROWS, ROWS[0], ROWS), "eps must be a number"),
        (lambda: rms_norm(ROWS, ROWS[0], -1), "0 or more"),
        (lambda: rms_norm(ROWS.double(), ROWS[0]), "float64"),
        (lambda: swiglu(ROWS, ROWS[0]), "must both be"),
        (lambda: swiglu(ROWS, ROWS.half()), "dtypes must match"),
        (lambda: rope(HEADS, HEADS[:, :2], ANGLES, ANGLES), "transpose"),
        (lambda: rope(HEADS, HEADS, ANGLES[..., :2], ANGLES), r"cos must be \[1, 3, 4\], not"),
        (lambda: rope(HEADS[..., :3], HEADS[..., :3], ANGLES, ANGLES), "even"),
        (lambda: rope(HEADS, HEADS, ANGLES.clone().requires_grad_(), ANGLES), "detach"),
        (lambda: linear_cross_entropy(ROWS, ROWS.T, LABELS), r"weight \[vocab, width\]"),
        (lambda: linear_cross_entropy(ROWS, ROWS, LABELS.float()), "int64"),
        (lambda: linear_cross_entropy(ROWS, ROWS, LABELS, divisor=-1), "count of labels"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        call()


@pytest.mark.parametrize(
    ("capability", "dtype", "width"),
    [
        (75, torch.float16, 8192),
        (75, torch.bfloat16, 9001),
        (80, torch.float32, 576),
        (90, torch.bfloat16, 2048),
        (90, torch.float32, 4096),
        (90, torch.float32, 16384),
    ],
    ids=str,
)
def test_every_kernel_compiles_and_fits(capability, dtype, width):
    rows, heads = torch.empty(64, width, dtype=dtype), torch.empty(2, 32, 3, 64, dtype=dtype)
    angles, numbers = heads[:, :, 0], torch.empty(64)
    launches = [
        (norm_kernels.launch_forward, (rows, rows, rows[0]), 1e-6),
        (norm_kernels.launch_backward, (rows, rows, rows, rows[0], numbers)),
        (swiglu_kernels.launch_forward, (rows, rows)),
        (swiglu_kernels.launch_backward, (rows, rows, rows), True),
        (rope_kernels.launch_join, (heads, heads, heads, angles, angles)),
        (loss_kernels.launch_rows, (rows, numbers.long(), rows[0], numbers)),
        (loss_kernels.launch_rescale, (rows, numbers)),
    ]
    for launch in launches:
        kernels = compile_launches(capability, *launch)
        assert max(each.metadata.shared for each in kernels) <= MAX_SHARED_BYTES[capability]
