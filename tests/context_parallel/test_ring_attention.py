"""`ring_attention` on real gloo ranks, with the kernels in Triton's interpreter."""

import pytest
import torch
import torch.distributed as dist

from labs.context_parallel import ring_attention, run_ranks, shard, unshard
from labs.context_parallel.orders import ORDERS
from labs.context_parallel.ring.merging import launch_merge
from labs.kit.child import messages
from labs.kit.judging import nccl_rules
from tests.context_parallel.ring_cases import Case, by_definition, worst_error
from tests.kernels.compiling import compile_launches

RANKS = 3
CASES = [
    Case("plain", False, 20, heads=4, kv_heads=2),
    Case("plain", True, 12, tell_length=True, spread=60),
    Case("striped", True, 17),
    Case("striped", True, 4, heads=1),
    Case("zigzag", True, 23, dim=5),
    Case("zigzag", True, 4, heads=1),
    Case("zigzag", True, 19, batch=2, heads=1, packed=True),
    Case("striped", True, 16, heads=1, packed=True),
    Case("plain", False, 15, heads=1, packed=True),
]


def refusal(*arguments, **options):
    with pytest.raises((TypeError, ValueError)) as caught:
        ring_attention(*arguments, **options)
    return str(caught.value)


def on_each_rank():
    """Starting ranks takes seconds, so one run serves all the tests."""
    rank = dist.get_rank()
    found = {"errors": [worst_error(case) for case in CASES]}

    events = messages.journal().events
    first = len(events)
    worst_error(Case("zigzag", True, 6, heads=2, kv_heads=1, tell_length=True))
    found["calls"] = [each for each in events[first:] if each["kind"] != "wait"]
    found["events"] = list(events)

    groups = [dist.new_group(members) for members in ([0, 2], [1])]
    case = Case("zigzag", True, 8, heads=1)
    found["in a group"] = worst_error(case, dtype=torch.bfloat16, group=groups[rank == 1])

    torch.manual_seed(0)
    whole = torch.randn(3, 1, 12, 1, 8)
    ours = whole.split([1, 7, 4], 2)[rank]
    want = by_definition(whole[0] * 0.1 * 8**0.5, *whole[1:], True, None).split([1, 7, 4], 1)[rank]
    found["uneven"] = (ring_attention(*ours, causal=True, scale=0.1) - want).abs().max().item()

    x = torch.zeros(1, 4, 2, 8)
    found["refusals"] = {
        "differ in dim": refusal(*[x[..., : 4 + rank]] * 3),
        "differ in causal": refusal(x, x, x, rank == 1),
        "cut the sequence with `shard`": refusal(*ours, order="zigzag"),
        "each needs a token": refusal(*[x[:, :rank]] * 3),
        "`length` is that of the whole": refusal(x, x, x, length=4),
        "not of this rank's shard": refusal(x, x, x, documents=torch.zeros(4, dtype=torch.int64)),
        "tensor of integers": refusal(x, x, x, documents=torch.zeros(12)),
        "not in this group": refusal(x, x, x, group=groups[rank != 1]),
    }
    return found


@pytest.fixture(scope="module")
def found():
    return run_ranks(on_each_rank, RANKS)


@pytest.mark.parametrize("index", range(len(CASES)), ids=lambda index: str(CASES[index][:3]))
def test_both_passes_match_one_device(found, index):
    assert all(each["errors"][index] < 1e-4 for each in found)


def test_a_group_may_be_some_of_the_ranks_or_one(found):
    assert all(each["in a group"] < 0.01 for each in found)


def test_plain_shards_may_have_any_lengths_and_the_scale_is_used(found):
    assert all(each["uneven"] < 1e-5 for each in found)


def test_only_the_key_heads_travel_and_each_skips_its_last_hop(found):
    keys_and_values = 2 * 2 * 1 * 8 * 4  # tokens, kv_heads, dim, and bytes
    for each in found:
        sent = [call["bytes"] for call in each["calls"] if call["kind"] != "recv"]
        assert sent == [keys_and_values] * 3 * (RANKS - 1)


def test_the_calls_obey_nccls_rules(found):
    assert nccl_rules.objection([each["events"] for each in found]) is None


def test_every_rank_is_told_what_is_wrong(found):
    for each in found:
        for expected, message in each["refusals"].items():
            assert expected in message


X = torch.zeros(1, 4, 2, 8)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X[0], X, X), {}, "batch, seq, heads, dim"),
        ((X[:, :2], X, X), {}, "this rank's shard"),
        ((X[:0],) * 3, {}, "needs a sequence"),
        ((X, X.half(), X), {}, "dtypes must match"),
        ((X, X, X, 1), {}, "True or False"),
        ((X, X, X), {"order": "stripe"}, "'striped'"),
        ((X, X, X), {"group": [0, 1]}, "must be a process group"),
        ((X, X, X), {}, "needs a process group"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        ring_attention(*arguments, **options)


@pytest.mark.parametrize("order", ORDERS)
def test_unshard_undoes_shard(order):
    for length in (4, 7, 16, 21):
        x = torch.randn(2, 3, length)
        assert torch.equal(unshard([shard(x, r, 4, order, dim=-1) for r in range(4)], order, -1), x)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (shard, (X, 2, 2), ValueError, "from 0 to 1"),
        (shard, (X.numpy(), 0, 2), TypeError, "x must be a torch.Tensor, not ndarray"),
        (shard, (X, 1.0, 2), TypeError, "rank must be an int, not float"),
        (shard, (X, True, 2), TypeError, "rank must be an int, not bool"),
        (shard, (X, 0, 2.0), TypeError, "ranks must be an int"),
        (shard, (X, 0, 2, "plain", None), TypeError, "dim must be an int"),
        (shard, (torch.arange(4), 0, 2), ValueError, "has no axis 1"),
        (unshard, (X,), TypeError, "list of tensors, not Tensor"),
        (unshard, (iter([X, X]),), TypeError, "list of tensors"),
        (unshard, ([],), ValueError, "is empty"),
        (unshard, ([X, None],), TypeError, r"shards\[1\] must be a torch.Tensor, not NoneType"),
        (unshard, ([X, X], "plain", -5), ValueError, "has no axis -5"),
        (unshard, ([X, X[..., :3]],), ValueError, r"is \[1, tokens, 2, 3\]"),
        (unshard, ([X, X.half()],), ValueError, "of torch.float16"),
    ],
)
def test_shard_and_unshard_refuse_bad_arguments(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(*arguments)


@pytest.mark.parametrize("capability", [75, 90])
def test_the_merge_compiles(capability):
    out = torch.empty(2, 70, 4, 128)
    lse = torch.empty(2, 4, 70)
    tensors = out[:, 1:], lse[:, :, 1:], out[:, 1:].half(), lse[:, :, 1:].contiguous()
    (kernel,) = compile_launches(capability, launch_merge, tensors)
    assert "ex2" in kernel.asm["ptx"]
