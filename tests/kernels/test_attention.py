"""`labs.kernels.attention` in the interpreter."""

import math

import numpy as np
import pytest
import torch

from labs.kernels import (
    attention,
    causal_mask,
    compile_mask,
    document_mask,
    padding_mask,
    window_mask,
)
from labs.kernels.flash import copies, operators, passes
from labs.kernels.flash.masks import parts_of
from labs.kernels.flash.portable import launch
from labs.kernels.interpreter import interpreting
from labs.kit.child.triton.runtime import emulating
from tests.kernels.attention_cases import (
    LAYOUTS,
    MASKS,
    POISONS,
    assert_as_accurate_as_pytorch,
    assert_unused_rows_have_no_effect,
    by_definition,
    laid_out,
    make_problem,
    ours,
    with_gradients,
)
from tests.kernels.tracers import TRACERS

DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def qkv(queries=5, keys=None, heads=2, kv_heads=1, dim=16, batch=1):
    torch.manual_seed(0)
    keys = queries if keys is None else keys
    shapes = [(batch, queries, heads, dim)] + [(batch, keys, kv_heads, dim)] * 2
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_close(got, q, k, v, seen, scale=None):
    want = by_definition(q.double(), k.double(), v.double(), seen, scale)
    torch.testing.assert_close(got.double(), want, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_random_shapes_strides_and_masks(seed):
    kind, dtype = MASKS[seed % len(MASKS)], DTYPES[seed % 3]
    problem = make_problem(seed, kind, dtype, "cpu", [1, 17, 128, 129, 300], [16, 24, 80])
    assert_as_accurate_as_pytorch(problem)


@pytest.mark.parametrize("dim", [8, 32, 64, 96, 128, 256])
def test_head_sizes(dim):
    assert_as_accurate_as_pytorch(make_problem(dim, "random", torch.float32, "cpu", [40], [dim]))


@pytest.mark.parametrize(
    ("kind", "tile"), [("tiles", (64, 32)), ("window and random", (32, 64)), ("window", (64, 64))]
)
def test_a_gpus_smaller_tiles_in_half_precision(monkeypatch, kind, tile):
    monkeypatch.setattr(launch, "choose_tile", lambda *_, **__: launch.Tile(*tile))
    monkeypatch.setattr(passes, "_choose_team", lambda *_: 1)
    problem = make_problem(2, kind, torch.float16, "cpu", [150, 200], [16], causal=True)
    parts = parts_of(compile_mask(problem.mask))
    results = with_gradients(lambda *qkv: operators.attend(*qkv, parts, True, 0.25), problem)
    assert_as_accurate_as_pytorch(problem, results)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_copy_that_hopper_makes_of_an_awkward_tensor(layout):
    tensor = laid_out((2, 40, 3, 24), layout, torch.float16, "cpu")
    with interpreting():
        copy = copies.contiguous_copy(tensor)
    assert copy.is_contiguous() and torch.equal(copy, tensor)


def test_the_gradients_of_a_groups_teams_are_added_up():
    parts = torch.randn(2, 2, 30, 6, 24)
    with interpreting():
        totals = copies.add_up_teams(*parts, torch.Size([2, 30, 2, 24]))
    torch.testing.assert_close(torch.stack(totals), parts.unflatten(3, (2, 3)).sum(4))


class Watcher:
    """Counts the elements of k that are loaded, and sees that no access leaves its storage."""

    undefined = (math.nan,)
    key_loads = 0

    def started(self, launch):
        k = launch.arguments.get("k")
        self.k = None if k is None else k.data.untyped_storage().data_ptr()

    def access(self, access):
        assert access.outside is None
        self.key_loads += access.indices.size * (access.buffer.address == self.k)

    def race(self, race):
        raise AssertionError(race)

    def finished(self, *_):
        pass

    multiplied = worked = finished


@pytest.fixture
def watcher(monkeypatch):
    """The checker's own emulator takes the interpreter's place."""
    watcher = Watcher()
    monkeypatch.setattr(passes, "interpreting", lambda: emulating(watcher))
    return watcher


@pytest.mark.parametrize("kind", MASKS)
def test_no_access_leaves_its_tensor(watcher, kind):
    ours(make_problem(1, kind, torch.float32, "cpu", [70, 131], [24]))
    assert watcher.key_loads


@pytest.mark.parametrize("form", ["dense", "rule"])
def test_empty_tiles_are_never_loaded(watcher, form):
    ids = torch.arange(512) // 256
    mask = document_mask(ids) if form == "rule" else ids[:, None] == ids
    attention(*qkv(512, heads=1), mask, causal=True)
    assert watcher.key_loads == 6 * 128 * 16  # three tiles for each document, of sixteen


def test_a_row_that_sees_nothing_gives_zeros_and_zero_gradients():
    q, k, v = qkv()
    mask = torch.ones(5, 5, dtype=torch.bool)
    mask[2], mask[:, 3] = False, False
    out = attention(q, k, v, mask)
    out.sum().backward()
    assert not out[:, 2].any() and not q.grad[:, 2].any()
    assert not k.grad[:, 3].any() and not v.grad[:, 3].any()
    assert all(each.grad.isfinite().all() for each in (q, k, v))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kind", MASKS)
def test_a_key_that_no_query_sees_and_a_query_that_sees_no_key_have_no_effect(kind, causal):
    seed = MASKS.index(kind)
    problem = make_problem(seed, kind, torch.float32, "cpu", [17, 140, 200], [16], causal)
    assert_unused_rows_have_no_effect(problem, POISONS[(seed + causal) % len(POISONS)])


@pytest.mark.parametrize("poison", POISONS)
@pytest.mark.parametrize("poisoned", ["k", "v"])
def test_padding_may_hold_anything(poisoned, poison):
    def results(value):
        inputs = dict(zip("qkv", qkv(batch=2), strict=True))
        inputs[poisoned].data[1, 3:] = value
        out = attention(**inputs, mask=padding_mask(torch.tensor([5, 3]), 5))
        return out, *torch.autograd.grad(out.sum(), list(inputs.values()))

    assert all(map(torch.equal, results(poison), results(0.0)))


def test_a_nan_that_a_query_sees_is_not_hidden():
    q, k, v = qkv()
    v.data[:, 1] = math.nan
    assert attention(q, k, v, padding_mask(torch.tensor([3]), 5)).isnan().all()


def test_causal_is_aligned_bottom_right():
    seen = torch.tensor([[1, 1, 1, 1, 0], [1, 1, 1, 1, 1]]).bool()
    inputs = qkv(2, 5)
    assert_close(attention(*inputs, causal=True), *inputs, seen)
    assert_close(attention(*inputs, causal_mask(2, 5)), *inputs, seen)
    assert not attention(*qkv(5, 2), causal=True)[:, :3].any()


@pytest.mark.parametrize("scale", [0.0, -0.7, 1, 30.0])
def test_any_scale(scale):
    inputs, seen = qkv(), torch.ones(5, 5).tril().bool()
    assert_close(attention(*inputs, causal=True, scale=scale), *inputs, seen, scale)


def test_a_huge_hidden_score_does_not_drown_the_visible_ones():
    q, k, v = (each.detach() for each in qkv())
    k[:, 4] = 1e6 * q[:, 0, :1]
    seen = (torch.arange(5) < 4).expand(5, 5)
    assert_close(attention(q, k, v, seen), q, k, v, seen)


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 3, 3), (1, 0, 3), (1, 3, 0)])
def test_nothing_to_do(batch, queries, keys):
    q, k, v = qkv(queries, keys, batch=batch)
    out = attention(q, k, v, torch.ones(batch, 1, queries, keys, dtype=torch.bool))
    out.sum().backward()
    assert out.shape == q.shape and not out.any() and not k.grad.any()


def mask_bytes(mask):
    return sum(part.nbytes for part in parts_of(mask) if part is not None)


def test_a_broadcast_mask_is_never_expanded():
    row = torch.rand(2, 1, 1, 300) < 0.5
    assert mask_bytes(compile_mask(row.expand(2, 64, 10**6, 300))) == mask_bytes(compile_mask(row))


def test_masks_from_rules_take_a_few_bytes_a_token():
    length = 131_072
    mask = window_mask(length, length, 4095) & document_mask(torch.arange(length) // 5000)
    mask &= padding_mask(torch.tensor([length - 9]), length) & causal_mask(length, length)
    assert mask_bytes(mask) == 16 * length


def test_any_byte_but_zero_is_true():
    seen = torch.rand(8, 8) < 0.5
    inputs = qkv(8)
    assert_close(attention(*inputs, (seen.byte() * 254).view(torch.bool)), *inputs, seen)


def test_a_repeated_id_starts_a_new_document():
    run = torch.tensor([0, 0, 1, 2, 2])
    inputs = qkv()
    got = attention(*inputs, document_mask(torch.tensor([7, 7, 3, 7, 7])))
    assert_close(got, *inputs, run[:, None] == run)


@pytest.mark.parametrize("form", ["none", "dense", "compiled", "rule"])
def test_under_torch_compile(form):
    problem = make_problem(0, "random", torch.float32, "cpu", [20], [16])
    compiled = compile_mask(problem.mask)

    def layer(q, k, v):
        rule = window_mask(q.shape[1], k.shape[1], 3)
        mask = {"none": None, "dense": problem.mask, "compiled": compiled, "rule": rule}[form]
        return attention(2 * q, k, v, mask, causal=True, scale=0.3)

    torch.compiler.reset()
    traced = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    torch.testing.assert_close(with_gradients(traced, problem), with_gradients(layer, problem))


def test_the_operators_describe_themselves_truly():
    mask = torch.rand(1, 2, 5, 5) < 0.5
    torch.library.opcheck(
        operators.forward_operator, (*qkv(), *parts_of(compile_mask(mask)), True, 0.25)
    )
    torch.library.opcheck(operators.pack_operator, (mask,))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_is_as_for_sdpa(dtype):
    q, k, v = qkv(kv_heads=2)
    with torch.autocast("cpu", dtype):
        got = attention(q, k, v.bfloat16())
        heads_first = (each.transpose(1, 2) for each in (q, k, v.bfloat16()))
        want = torch.nn.functional.scaled_dot_product_attention(*heads_first).transpose(1, 2)
    torch.testing.assert_close(got, want, atol=0.02, rtol=0)
    gradients = (torch.autograd.grad(out.sum(), (q, k, v)) for out in (got, want))
    torch.testing.assert_close(*gradients, atol=0.05, rtol=0)


def test_a_lazily_negated_view_is_negated():
    q, k, v = (each.detach() for each in qkv())
    negated = torch.complex(v, -v).conj().imag
    assert negated.is_neg() and torch.equal(attention(q, k, negated), attention(q, k, v))


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.filterwarnings("ignore")
def test_a_tracer_sees_the_call(tracer):
    inputs = [each.detach() for each in qkv()]
    traced = TRACERS[tracer](lambda q, k, v: attention(q, k, v, scale=0.5), *inputs)
    others = [each + 1 for each in inputs]
    assert torch.equal(traced(*others), attention(*others, scale=0.5))


def test_a_second_derivative_is_refused():
    q, k, v = qkv()
    (d_q,) = torch.autograd.grad(attention(q, k, v).sum(), q, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        d_q.sum().backward()


def true(*shape):
    return torch.ones(shape, dtype=torch.bool)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"mask": torch.zeros(5, 5)}, TypeError, "`mask = mask == 0`"),
        ({"mask": torch.ones(5, 5, dtype=torch.long)}, TypeError, r"mask.bool\(\)"),
        ({"mask": np.ones((5, 5), bool)}, TypeError, "not ndarray"),
        ({"mask": true(1, 1, 1, 5, 5)}, ValueError, "must broadcast"),
        ({"mask": true(3, 5, 5)}, ValueError, "heads=3, but this call has heads=2"),
        ({"mask": true(2, 5)}, ValueError, r"mask\[:, None, None, :\]"),
        (
            {"mask": causal_mask(1024, 1024)},
            ValueError,
            "queries=1024, but this call has queries=5",
        ),
        ({"mask": causal_mask(1, 5)}, ValueError, "queries=1,"),
        ({"mask": causal_mask(5, 5, device="meta")}, ValueError, r"mask.to\("),
        ({"q": torch.ones(2, 5, 16)}, ValueError, r"\[batch, seq, heads, dim\]"),
        ({"q": torch.ones(2, 5, 2, 32)}, ValueError, "same batch and dim"),
        ({"q": torch.ones(2, 2, 5, 16)}, ValueError, "transpose"),
        ({"q": torch.ones(2, 5, 2, 16).half()}, TypeError, "dtypes must match"),
        ({"q": torch.ones(2, 5, 2, 16).double()}, TypeError, "not torch.float64"),
        ({"k": torch.ones(2, 5, 2, 16, device="meta")}, ValueError, "devices must match"),
        ({"v": torch.ones(2, 6, 2, 16)}, ValueError, "they must match"),
        ({"v": None}, TypeError, "not NoneType"),
        (dict.fromkeys("qkv", torch.ones(1, 1, 1, 257)), ValueError, "from 1 to 256"),
        ({"causal": 0.125}, TypeError, "True or False"),
        ({"scale": math.nan}, ValueError, "finite"),
        ({"scale": torch.tensor(1.0)}, TypeError, "must be a number"),
    ],
)
def test_bad_input_is_explained(change, error, words):
    with pytest.raises(error, match=words):
        attention(**dict(zip("qkv", qkv(batch=2, kv_heads=2), strict=True)) | change)


def test_a_compiled_mask_keeps_its_length():
    with pytest.raises(ValueError, match="queries=1024, but this call has queries=512"):
        attention(*qkv(512), compile_mask(true(1024, 1024)))


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: window_mask(5, 5, -1), ValueError, "pass None"),
        (lambda: window_mask(5.0, 5, 1), TypeError, "queries must be an int"),
        (lambda: document_mask(torch.zeros(5)), TypeError, "integers"),
        (lambda: document_mask(torch.zeros(1, 1, 5).long()), ValueError, r"\[batch, seq\]"),
        (lambda: padding_mask([3], 5), TypeError, "not list"),
        (lambda: causal_mask(5, 5) & causal_mask(6, 6), ValueError, "queries=5"),
        (lambda: causal_mask(5, 5) & true(5, 5), TypeError, "compile_mask"),
        (lambda: compile_mask(true(5, 5)) & compile_mask(true(5, 5)), ValueError, "both masks"),
    ],
)
def test_a_bad_rule_is_explained(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_a_forward_mode_derivative_is_refused_and_not_dropped():
    q, k, v = (each.detach() for each in qkv())
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda q: attention(q, k, v), (q,), (q,))


@pytest.mark.parametrize("scale", [1e-50, -1e-50])
def test_a_scale_too_small_for_float32_is_as_good_as_zero(scale):
    inputs = qkv()
    want = attention(*inputs, causal=True, scale=0)
    torch.testing.assert_close(attention(*inputs, causal=True, scale=scale), want)


def test_a_mask_made_under_inference_mode_serves_for_training():
    q, k, v = qkv()
    dense = torch.rand(5, 5) < 0.5
    with torch.inference_mode():
        kept = compile_mask(dense) & window_mask(5, 5, np.int64(9), 9)
    got, want = (torch.autograd.grad(attention(q, k, v, m).sum(), q) for m in (kept, dense))
    torch.testing.assert_close(got, want)


def test_moving_a_mask_keeps_shared_parts_shared():
    parts = parts_of(document_mask(torch.arange(5)).to("meta", non_blocking=True))
    assert parts[0] is parts[3] and parts[0].is_meta
    with pytest.raises(TypeError, match="takes a device"):
        window_mask(5, 5, 1).to(torch.float16)
