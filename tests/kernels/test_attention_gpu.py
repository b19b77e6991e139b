"""`labs.kernels.attention` on a real GPU. Skipped without one."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from labs.kernels import attention, compile_mask, document_mask, padding_mask, window_mask
from tests.kernels.attention_cases import (
    MASKS,
    POISONS,
    Problem,
    assert_as_accurate_as_pytorch,
    assert_unused_rows_have_no_effect,
    by_definition,
    make_problem,
    ours,
    with_gradients,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
LENGTHS = [1, 63, 128, 129, 300, 1000, 1536]


def normal(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.float16)


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize(
    ("dtype", "dims"),
    [(torch.float16, [16, 40, 64]), (torch.bfloat16, [80, 96, 128])],
    ids=["float16", "bfloat16"],
)
def test_random_shapes_strides_and_masks(kind, dtype, dims):
    for seed in range(8):
        number = 100 * MASKS.index(kind) + seed
        problem = make_problem(number, kind, dtype, "cuda", LENGTHS, dims)
        assert_as_accurate_as_pytorch(problem)
        assert_unused_rows_have_no_effect(problem, POISONS[seed % len(POISONS)])


@pytest.mark.parametrize("kind", ["none", "padding", "window and random"])
@pytest.mark.parametrize(
    ("dtype", "dim"),
    [(torch.float32, 32), (torch.float32, 256), (torch.float16, 100), (torch.bfloat16, 256)],
    ids=str,
)
def test_the_portable_path(kind, dtype, dim):
    problem = make_problem(dim, kind, dtype, "cuda", [200, 777], [dim])
    assert_as_accurate_as_pytorch(problem)
    assert_unused_rows_have_no_effect(problem, torch.nan)


@pytest.mark.parametrize("dim", [64, 128])
def test_many_uneven_jobs_give_the_same_right_bits_every_time(dim):
    torch.manual_seed(0)
    share = torch.randint(3, (8, 12, 8, 8), device="cuda") / 2
    share[:, :, 3] = 0
    share = share.repeat_interleave(128, 2).repeat_interleave(128, 3)
    seen = torch.rand(share.shape, device="cuda") < share
    q, k, v, d_out = (normal(8, 1024, heads, dim) for heads in (12, 3, 3, 12))
    problem = Problem(q, k, v, d_out, compile_mask(seen), False, seen)
    first = ours(problem)
    assert_as_accurate_as_pytorch(problem, first)
    for _ in range(300):
        assert all(map(torch.equal, ours(problem), first))


@pytest.mark.parametrize("dim", [64, 128])
def test_programs_with_many_jobs_do_them_all_again_after_a_nan(dim):
    torch.manual_seed(0)
    is_real = torch.rand(8, 1, 1000, device="cuda") < 0.9
    is_real[:3] = True
    seen = (is_real[..., None] & is_real[..., None, :]).expand(8, 12, 1000, 1000)
    q, k, v, d_out = (normal(8, 1000, heads, dim) for heads in (12, 3, 3, 12))
    problem = Problem(q, k, v, d_out, compile_mask(seen), False, seen)
    for _ in range(10):
        assert_unused_rows_have_no_effect(problem, torch.nan)


def check_last_rows(q, k, v, mask, causal, seen):
    """Only the last rows get a gradient, so a reference for those rows covers k and v too."""
    rows = seen.shape[-2]
    d_out = torch.zeros_like(q)
    d_out[:, -rows:].normal_()
    out, d_q, d_k, d_v = ours(Problem(q, k, v, d_out, mask, causal, None))
    last = Problem(q[:, -rows:], k, v, d_out[:, -rows:], None, False, seen)
    want = with_gradients(lambda *qkv: by_definition(*qkv, seen), last, torch.float64)
    for got, exact in zip((out[:, -rows:], d_q[:, -rows:], d_k, d_v), want, strict=True):
        assert (got - exact).norm() < 2e-3 * exact.norm()


@pytest.mark.parametrize("rule", ["causal", "window", "documents", "padding"])
def test_131072_tokens_need_no_matrix(rule):
    length = 131_072
    q, k, v = normal(1, length, 2, 64), normal(1, length, 1, 64), normal(1, length, 1, 64)
    place = torch.arange(length, device="cuda")
    last, ids = place[-200:, None], (place + 100) // 4096
    mask, seen = {
        "causal": (None, place >= 0),
        "window": (window_mask(length, length, 4095, device="cuda"), last - place < 4096),
        "documents": (document_mask(ids), ids[last] == ids),
        "padding": (padding_mask(place[-1000:-999], length), place < length - 1000),
    }[rule]
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    ours(Problem(q, k, v, q, mask, True, None))
    assert torch.cuda.max_memory_allocated() - before < 8 * q.nbytes
    check_last_rows(q, k, v, mask, True, seen & (place <= last))


def test_a_mask_of_more_than_two_billion_entries():
    length = 48_000
    mask = torch.zeros(length, length, dtype=torch.bool, device="cuda")
    mask[-300:] = torch.rand(300, length, device="cuda") < 0.5
    check_last_rows(*(normal(1, length, 1, 64) for _ in range(3)), mask, False, mask[-300:])


@pytest.mark.parametrize("dim", [128, 256])
def test_queries_of_more_than_two_billion_entries(dim):
    if torch.cuda.mem_get_info()[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB of GPU memory")
    q = normal(1, 2**31 // dim // 2 + 200, 2, dim)
    seen = torch.ones(100, 40, dtype=torch.bool, device="cuda")
    check_last_rows(q, normal(1, 40, 2, dim), normal(1, 40, 2, dim), None, False, seen)


def test_inductor():
    problem = make_problem(3, "tiles", torch.float16, "cuda", [300], [64])

    def layer(q, k, v):
        return attention(2 * q, k, v, problem.mask, causal=True)

    compiled = torch.compile(layer, fullgraph=True)
    torch.testing.assert_close(with_gradients(compiled, problem), with_gradients(layer, problem))


def test_a_cuda_graph_sees_a_changed_mask():
    problem = make_problem(3, "tiles", torch.float16, "cuda", [300], [64])
    inputs = problem.q, problem.k, problem.v, problem.mask
    attention(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = attention(*inputs)
    problem.mask.logical_not_()
    graph.replay()
    assert torch.equal(out, attention(*inputs))


def test_from_a_new_thread():
    problem = make_problem(3, "tiles", torch.float16, "cuda", [300], [64])
    first = ours(problem)
    with ThreadPoolExecutor(1) as pool:
        assert all(map(torch.equal, pool.submit(ours, problem).result(), first))


def test_threads_that_share_a_layout_keep_their_own_tensors_and_streams():
    inputs = [[normal(2, 300, 4, 64) for _ in range(3)] for _ in range(4)]
    wanted = [attention(*qkv) for qkv in inputs]
    torch.cuda.synchronize()

    def is_always_right(qkv, want):
        with torch.cuda.stream(torch.cuda.Stream()):
            return all(torch.equal(out, want) for out in [attention(*qkv) for _ in range(300)])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_always_right, inputs, wanted))
