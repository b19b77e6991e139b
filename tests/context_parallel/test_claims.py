"""The context parallel chapter's arithmetic, and what it says its measurements show."""

import math
from dataclasses import replace

import pytest
import torch

from labs.capstone import plan_training, planning, published, sizes
from labs.context_parallel import LAB, costs
from labs.context_parallel.blocks import attend
from labs.context_parallel.figures import knobs
from labs.context_parallel.figures.efficiency import (
    BOTH,
    FORWARD,
    as_published,
    efficiency,
    even_seconds,
    rank_seconds,
)
from labs.context_parallel.orders import ORDERS, deal
from labs.context_parallel.solutions.merge import merge
from labs.kit.measure.records import shipped

RECORD = shipped(LAB.folder, "shares")
PUBLISHED = {FORWARD: (0.521, 0.744, 0.852), BOTH: (0.539, 0.829, 0.902)}


def counted(order):
    tiles = costs.causal_ring_tiles(deal(order, 65_536, 8), 128)
    return costs.even_share([65_536], 8, 128) / tiles


@pytest.mark.claim(r"$(4 \times 8 + 12 \times 4) / 16 = 5$")
def test_the_merge_that_is_done_by_hand():
    q = torch.full((1, 1, 1), math.log(2))
    k, v = torch.tensor([[0.0, 0, 1, 2, 2, 2], [4, 8, 10, 1, 2, 9]]).view(2, 6, 1, 1)
    results = [attend(q, k[:3], v[:3]), attend(q, k[3:], v[3:])]
    results.append(merge(*results[0], *results[1]))
    found = [number.item() for out, lse in results for number in (out, lse.exp())]
    assert found == pytest.approx([8, 4, 4, 12, 5, 16])


@pytest.mark.claim("down to about 550 and 4,900")
def test_the_shards_that_hide_a_send():
    found = [costs.least_tokens(costs.H100_PEAK, link) for link in costs.LINKS.values()]
    assert found == pytest.approx([550, 4900], rel=0.01)
    assert "hidden" in knobs.hiding.scene(tokens=1024, kv_heads=8, link="NVLink").sentence
    assert "for 59%" in knobs.hiding.scene(tokens=2048, kv_heads=8, link="InfiniBand").sentence


@pytest.mark.claim("| Counted, in tiles | 53% | 99% | 100% |", "4 / 7.5, or 53%")
def test_the_counted_efficiencies():
    assert [round(100 * counted(order)) for order in ORDERS] == [53, 99, 100]
    # Two tiles a side on two ranks: an even share is 5, against 3 + 4, 3 + 3 and 3 + 2.
    assert "plain 71%, striped 83%, zigzag 100%" in knobs.balance.scene(2, 256).sentence


@pytest.mark.claim("for 65,536 tokens on eight ranks", "The layer is Llama 3 8B's, in bf16")
def test_the_record_is_of_the_published_size():
    about = RECORD.one("forward", name="one device").settings
    sizes = [about[name] for name in ("batch", "length", "heads", "kv_heads", "dim", "dtype")]
    assert sizes == [1, 65_536, 32, 8, 128, "bfloat16"]


@pytest.mark.claim("less than the peak", "the send is the shorter at every length", "line flattens")
def test_a_step_against_its_send():
    seconds = {each.settings["length"]: each.median for each in RECORD.select("step")}
    assert costs.step_flops(8192) / seconds[8192] < costs.H100_PEAK
    assert all(costs.step_bytes(n) / costs.LINKS["NVLink"] < seconds[n] for n in seconds)
    assert seconds[512] < 2 * seconds[256] and seconds[8192] > 3.5 * seconds[4096]


@pytest.mark.claim("rank 7 takes {{plain_slowest}}", "which order beats which, but it is too")
def test_the_orders_rank_as_the_count_says():
    assert rank_seconds(RECORD, "plain") == sorted(rank_seconds(RECORD, "plain"))
    for passes in (FORWARD, BOTH):
        found = [efficiency(RECORD, order, passes) for order in ORDERS]
        assert found == sorted(found)
        assert all(each < counted(order) for each, order in zip(found, ORDERS, strict=True))


@pytest.mark.claim("over half of what the zigzag loses")
def test_the_merges_share_of_the_loss():
    lost = max(rank_seconds(RECORD, "zigzag")) - even_seconds(RECORD)
    assert 0.5 < 7 * RECORD.one("merge", name="fused").median / lost < 0.8


@pytest.mark.claim("Small triangles are slow", "behind the zigzag by more than the count says")
def test_stripes_cost_eight_small_triangles_and_the_merges():
    (triangles,) = rank_seconds(RECORD, "own block")
    assert triangles > 1.05 * even_seconds(RECORD)
    merges = 7 * RECORD.one("merge", name="fused").median
    assert max(rank_seconds(RECORD, "striped")) == pytest.approx(triangles + merges, rel=0.07)
    behind = efficiency(RECORD, "striped") / efficiency(RECORD, "zigzag")
    assert behind < counted("striped") - 0.02


@pytest.mark.claim(
    "| 52.1% | 74.4% | 85.2% |",
    "| 53.9% | 82.9% | 90.2% |",
    "The zigzag leads in both, and the plain order is a little over a half. Our figures are all",
)
def test_beside_the_published_figures():
    for passes, theirs in PUBLISHED.items():
        ours = [as_published(RECORD, order, passes) for order in ORDERS]
        assert ours == sorted(ours) and 0.5 < ours[0] < 0.6
        assert all(mine > published for mine, published in zip(ours, theirs, strict=True))


def best_long_plan(ring):
    plans = plan_training(sizes.LLAMA_70B, batch=32, length=131_072, context_parallel=ring)
    return plans.fitting[0]


@pytest.mark.claim(
    "16 tensor ranks, whose all-reduces take 4.9 s",
    "4 tensor ranks are enough",
    "from 19.9 s to 12.7 s",
)
def test_the_ring_takes_the_place_of_tensor_ranks_and_checkpointing():
    without = best_long_plan(ring=False)
    assert without.plan.tensor == 16 and without.plan.recompute
    assert round(without.parts["tensor all-reduces"], 1) == 4.9
    best = best_long_plan(ring=True)
    assert best.plan.context == 32 and best.plan.tensor == 4 and not best.plan.recompute
    assert (round(without.seconds, 1), round(best.seconds, 1)) == (19.9, 12.7)


@pytest.mark.claim("takes 98 µs and its send takes 89 µs", "Halve the shards")
def test_the_best_plans_sends_are_only_just_hidden():
    best = best_long_plan(ring=True)
    attention = 4 * 4096**2 * 8192 / best.plan.tensor / 2 / 700e12
    send = 5e-6 + 2 * 4096 * 1024 / best.plan.tensor * 2 / 50e9
    assert (round(attention * 1e6), round(send * 1e6)) == (98, 89)
    assert best.parts["context ring"] == 0
    job = planning.Job(batch=32, length=131_072)
    assert planning.step_parts(job, replace(best.plan, data=1, context=64))["context ring"] > 0


@pytest.mark.claim(
    "on 16,384 GPUs with 16 context ranks", "too long if it does not, and 15% too short"
)
def test_the_planners_error_on_llama_3s_long_stage():
    run = published.RUNS[2]
    assert (run.job.gpus, run.plan.context, run.job.length) == (16_384, 16, 131_072)
    masked_pairs = 6 * 126 * 16384 * 131_072 * 2**24
    longer = run.seconds * (1 + masked_pairs / published.model_flops(run.job))
    assert (round(run.error, 2), round(run.modelled_seconds / longer - 1, 2)) == (0.19, -0.15)
