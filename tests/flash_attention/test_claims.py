"""The FlashAttention chapter's arithmetic, and what it says its measurements show."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from labs.flash_attention import LAB, costs
from labs.flash_attention.operations import teraflops
from labs.flash_attention.solutions.online_softmax import take_in
from labs.kit.measure.records import shipped

RECORD = shipped(LAB.folder, "triton")


def forward(name):
    return RECORD.select("lengths", name=name, backward=False)


@pytest.mark.claim("$9 / 1.875 = 4.8$")
def test_the_softmax_that_is_done_by_hand():
    scores, v = torch.tensor([[1.0, 2, 4, 3]]) * np.log(2), torch.tensor([[6.0], [3], [6], [3]])
    state = torch.tensor([-torch.inf]), torch.zeros(1), torch.zeros(1, 1)
    for block, totals in ((slice(2), (1.5, 6)), (slice(2, 4), (1.875, 9))):
        state = take_in(*state, scores[:, block], v[block])
        assert (state[1].item(), state[2].item()) == pytest.approx(totals)
    assert (scores.softmax(1) @ v).item() == pytest.approx(4.8)


@pytest.mark.claim("$dS = (¾, -¾)$")
def test_the_gradient_that_is_done_by_hand():
    scores = torch.tensor([1.0, 3]).log().requires_grad_()
    scores.softmax(0).backward(torch.tensor([8.0, 4]))
    assert scores.grad.tolist() == pytest.approx([0.75, -0.75])


@pytest.mark.claim("| $S$ and $P$ | $4s^2$ | 0 |")
def test_the_naive_formula_is_what_the_three_lines_read_and_write():
    class Count(TorchFunctionMode):
        moved = 0

        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            self.moved += sum(x.numel() for x in (*args, result) if isinstance(x, torch.Tensor))
            return result

    q, keys, v = torch.ones(30, 8), torch.ones(8, 50), torch.ones(50, 8)
    with Count() as count:
        (q @ keys).softmax(1) @ v
    assert count.moved == costs.naive_traffic(30, 50, 8)


@pytest.mark.claim("needs no memory but the {{plain_bytes}} of the answer itself")
def test_the_kernel_allocates_only_its_output_and_the_tuned_one_little_more():
    for naive, plain, tuned in zip(*map(forward, ("naive", "plain", "tuned")), strict=True):
        assert plain.settings["bytes"] == 16384 * 32 * 128 * 2
        assert tuned.settings["bytes"] < 1.02 * plain.settings["bytes"]
        assert naive.settings["bytes"] > plain.settings["length"] * 16384 * 32 * 4


@pytest.mark.claim("It does more arithmetic, and it is still faster", "level with SDPA")
def test_the_order_of_the_four_at_every_length():
    for naive, plain, tuned, sdpa in zip(
        *map(forward, ("naive", "plain", "tuned", "SDPA")), strict=True
    ):
        assert 2 <= round(naive.median / plain.median, 1) <= 3.6  # as the page rounds it
        assert plain.median > 1.5 * tuned.median
        assert abs(tuned.median / sdpa.median - 1) < 0.07
    assert teraflops(forward("plain")[0]) == min(map(teraflops, forward("plain")))


@pytest.mark.claim("going on to 128 loses speed", "the shared memory for two such programs")
def test_the_best_block_is_not_the_tallest_and_two_of_it_fit_on_an_sm():
    pytest.importorskip("triton")
    from labs.flash_attention.solutions.grouped_heads import attention
    from tests.kernels.compiling import MAX_SHARED_BYTES, compiling_for

    assert min(RECORD.select("tiles"), key=lambda each: each.median).name == "64×64"
    x = torch.empty(1, 256, 16, 128, dtype=torch.float16)
    with compiling_for(90) as kernels:
        for side, warps in ((64, 4), (128, 8)):
            attention(x, x, x, x, {"BLOCK_Q": side, "BLOCK_K": side, "num_warps": warps})
    small, large = (kernel.metadata.shared for kernel in kernels)
    assert 2 * small <= MAX_SHARED_BYTES[90] < 2 * large


@pytest.mark.claim("The speed leaps at 64 queries", "works on 64 rows at once")
def test_the_leap_at_64_queries_comes_with_hoppers_own_instruction():
    pytest.importorskip("triton")
    from labs.flash_attention.solutions.grouped_heads import attention
    from tests.kernels.compiling import compiling_for

    times = {each.name: each.median for each in RECORD.select("tiles")}
    assert times["32×64"] > 2 * times["64×64"]
    x = torch.empty(1, 256, 16, 128, dtype=torch.float16)
    with compiling_for(90) as kernels:
        for rows, warps in ((32, 2), (64, 4)):
            attention(x, x, x, x, {"BLOCK_Q": rows, "BLOCK_K": 64, "num_warps": warps})
    short, tall = (kernel.asm["ptx"] for kernel in kernels)
    assert "wgmma" not in short and "wgmma.mma_async.sync.aligned.m64" in tall
