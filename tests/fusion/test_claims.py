"""The fusion chapter's arithmetic, and what it says its measurements show."""

import math
import re
from itertools import pairwise

import pytest
import torch

from labs.capstone import LAB as CAPSTONE
from labs.capstone import prediction
from labs.capstone.figures.charts import predicted_and_found
from labs.fusion import LAB, eager, passes
from labs.fusion.dynamo import Traced
from labs.fusion.figures import charts
from labs.fusion.passes import EAGER, FUSED, H100, SMOL, TOKENS
from labs.fusion.solutions.graph_breaks import activation
from labs.kit.files import read_text
from labs.kit.measure.records import shipped
from labs.kit.quantities import GIB, MIB
from tools.project import chapter_source

KERNELS = shipped(LAB.folder, "kernels")
STEP = shipped(LAB.folder, "step")
BILLION = shipped(LAB.folder, "billion")


@pytest.mark.claim("the two together were under a third of it")
def test_the_profile_that_the_chapter_starts_from():
    found = predicted_and_found(shipped(CAPSTONE.folder, "step"))["measured"]
    assert found["matmuls"] + found["attention"] < sum(found.values()) / 3


@pytest.mark.claim("$\\hat x$ is (0.2, 1.4)", "= (1.96, −0.28)")
def test_the_norm_that_is_done_by_hand():
    x = torch.tensor([1.0, 7], requires_grad=True)
    normed = eager.rms_norm(x, torch.ones(2), eps=0)
    normed.backward(torch.tensor([10.0, 0]))
    assert normed.tolist() == pytest.approx([0.2, 1.4])
    assert x.grad.tolist() == pytest.approx([1.96, -0.28])


@pytest.mark.claim("$-\\log 0.2 = 1.61$, and the gradient is (0.1, −0.8, 0.7)")
def test_the_loss_that_is_done_by_hand():
    logits = torch.tensor([[0.1, 0.2, 0.7]]).log().requires_grad_()
    loss = eager.cross_entropy(logits, torch.tensor([1]))
    loss.backward()
    assert round(loss.item(), 2) == 1.61
    assert logits.grad[0].tolist() == pytest.approx([0.1, -0.8, 0.7])


@pytest.mark.claim("or 28 MB", "61 × 64 × 9.4 µs is **37 ms**, which is more than all of its GEMMs")
def test_what_the_eager_norms_cost():
    one_pass = TOKENS * SMOL.width * 2
    assert round(one_pass / 1e6) == 28
    assert round(one_pass / H100.bandwidth * 1e6, 1) == 9.4
    seconds = (2 * SMOL.layers + 1) * (sum(EAGER["norms"]) - 6) * one_pass / H100.bandwidth
    assert round(1000 * seconds) == 37
    assert seconds > shipped(CAPSTONE.folder, "step").extras["profile"]["aten::mm"]


@pytest.mark.claim("takes 27 MiB, the logits take 2.25 GiB", "as long as 85 of a norm's")
def test_the_size_of_the_logits():
    assert TOKENS * SMOL.width * 2 == 27 * MIB
    assert passes.logits_bytes(TOKENS, SMOL.vocabulary) == 2.25 * GIB
    assert round(SMOL.vocabulary / SMOL.width) == 85


def row_of_the_table(part):
    times = [1000 * passes.step_seconds(SMOL, TOKENS, fused)[part] for fused in ((), FUSED)]
    return f"| {sum(EAGER[part])} | {sum(FUSED[part])} | {times[0]:.1f} ms | {times[1]:.1f} ms |"


@pytest.mark.claim(*map(row_of_the_table, EAGER), "**74.4 ms** | **15.3 ms**", "saves 59 ms")
def test_the_table_adds_up():
    before, after = (sum(passes.bytes_moved(SMOL, TOKENS, each).values()) for each in ((), FUSED))
    assert [round(1000 * each / H100.bandwidth, 1) for each in (before, after)] == [74.4, 15.3]


@pytest.mark.claim("move 223 GB, which is nine tenths", "launches over 3,000 kernels")
def test_the_four_functions_are_nearly_all_of_the_small_kernels():
    kernels = prediction.eager_kernels(TOKENS, torch.bfloat16)
    four = sum(passes.bytes_moved(SMOL, TOKENS).values())
    assert round(four / 1e9) == 223
    assert round(four / sum(each.moved for each in kernels if not each.flops), 1) == 0.9
    assert 3000 < len(kernels) < 4000


@pytest.mark.claim("chunks save most of the memory, and cost almost no time")
@pytest.mark.parametrize("model", passes.MODELS.values(), ids=passes.MODELS)
def test_a_chunk_costs_little_once_it_passes_the_ridge(model):
    small, enough, whole = (
        passes.chunked_loss_seconds(model, 16_384, chunk) for chunk in (256, 1024, 16_384)
    )
    assert small > 1.5 * whole
    assert enough < 1.1 * whole


def branches(x):
    return x / 2 if x.max() > 1 else x + 1


def selects(x):
    return x.cos()[x > 0].sin()


def asks_for_a_number(x):
    return x.cos() + math.floor(x.sum().item())


@pytest.mark.claim("| `if x.max() > 1:` |", "| `x[mask]` |", "| `x.item()` |")
@pytest.mark.parametrize("function", [branches, selects, asks_for_a_number])
def test_each_usual_cause_breaks_the_graph(function):
    traced = Traced(function)
    traced(torch.ones(4))
    assert len(traced.outputs) == 2


@pytest.mark.claim("the gradient is NaN, although", "choose the divisor first")
def test_the_side_that_is_not_chosen_is_differentiated_too():
    x = torch.zeros(2, 3, requires_grad=True)
    largest = x.abs().max()
    careless = x * torch.where(largest > 30, 30 / largest, 1.0)
    careful, _ = activation(x, x, torch.tensor([True, True]), 30.0)
    assert not careless.any()
    assert torch.autograd.grad(careless.sum(), x)[0].isnan().all()
    assert not torch.autograd.grad(careful.sum(), x)[0].any()


def inductors_kernel(name):
    (source,) = KERNELS.extras["compiled_source"][name]
    return source


@pytest.mark.claim("Apart from the weight there are five", "`triton_poi_fused_mul_silu_0`")
def test_the_listing_is_what_inductor_wrote_with_every_load_and_store():
    source = inductors_kernel("rms_norm with residual")
    listing = re.search(r"(?s)def triton_red.*?(?=```)", read_text(chapter_source(LAB)))[0]
    lines = [line.partition("  #")[0].strip() for line in listing.splitlines()]
    in_order = ".*?".join(re.escape(piece) for line in lines for piece in line.split("..."))
    assert re.search(in_order, source, re.DOTALL)
    for text in (listing, source):
        assert len(re.findall(r"tl\.(load|store)", text)) == 5 + 1
    assert "def triton_poi_fused_mul_silu_0(" in inductors_kernel("swiglu")


def rows(name, kernel):
    return KERNELS.one("rows", name=name, kernel=kernel, passes="both")


@pytest.mark.claim("counting passes predicts their time well", "do not even reach the bandwidth")
def test_the_fused_kernels_are_at_the_roof_and_the_eager_ones_are_not():
    for kernel in charts.KERNELS:
        assert 0.85 < charts.share_of_a_copy(KERNELS, rows("ours", kernel)) < 1.1
    for kernel, part in (("rms_norm with residual", "norms"), ("rope", "RoPE")):
        gain = rows("eager", kernel).median / rows("ours", kernel).median
        assert gain > sum(EAGER[part]) / sum(FUSED[part])


@pytest.mark.claim("which the chart does not show, the peers are close")
def test_no_peer_is_far_behind_in_the_forward_pass():
    for kernel in charts.KERNELS:
        _, *fused = (
            each.median for each in KERNELS.select("rows", kernel=kernel, passes="forward")
        )
        assert max(fused) < 1.15 * min(fused)


@pytest.mark.claim("to chunks of 512 tokens. It takes the least memory", "slightly ahead")
def test_the_losses_trade_time_for_memory():
    loss = {each.name: each for each in KERNELS.select("loss")}
    large = loss.pop("Liger, large chunks")
    assert 0.9 < large.median / loss["ours"].median < 1
    assert large.settings["memory"] == pytest.approx(loss["ours"].settings["memory"], rel=0.2)
    by_memory = sorted(loss, key=lambda name: loss[name].settings["memory"])
    assert by_memory == ["Liger", "ours", "compiled", "eager"]
    assert loss["ours"].median < loss["Liger"].median < loss["eager"].median
    assert loss["ours"].median == pytest.approx(loss["compiled"].median, rel=0.1)
    sizes = loss["Liger"].settings
    gradients = 2 * sizes["width"] * (sizes["vocab"] + sizes["tokens"])
    one_chunk = passes.logits_bytes(512, sizes["vocab"])
    assert sizes["memory"] - gradients == pytest.approx(one_chunk, rel=0.05)


@pytest.mark.claim("the wider step is mostly GEMMs", "The saving in memory remains")
def test_the_wider_model_gains_less_time_and_as_much_memory():
    def lead(record):
        return record.one("step", name="compiled").median / record.one("step", name="ours").median

    assert 1 < lead(BILLION) < lead(STEP)
    parts = charts.parts_of(BILLION, "ours")
    assert parts["GEMMs"] > 0.7 * sum(parts.values())
    for record in (STEP, BILLION):
        ours, compiled = (record.one("step", name=name) for name in ("ours", "compiled"))
        assert ours.settings["memory"] < 0.7 * compiled.settings["memory"]


def stairs(setting):
    """What each of the four kernels takes off one of the step's settings."""
    steps = [each for each in STEP.select("step") if each.name.startswith("+")]
    return {
        after.name: before.settings[setting] - after.settings[setting]
        for before, after in pairwise(steps)
    }


@pytest.mark.claim("which is more, since", "The norms are the largest stair", "the most memory")
def test_each_kernel_shortens_the_gpus_work():
    seconds = stairs("busy")
    before, after = (sum(passes.bytes_moved(SMOL, TOKENS, each).values()) for each in ((), FUSED))
    assert min(seconds.values()) > 0
    assert sum(seconds.values()) > (before - after) / charts.bandwidth_of(STEP)
    assert max(seconds, key=seconds.get) == "+ rms_norm"
    memory = stairs("memory")
    assert sorted(memory, key=memory.get)[-2:] == ["+ swiglu", "+ linear_cross_entropy"]


@pytest.mark.claim("the more the host matters", "the GPU waits for far longer")
def test_the_fused_step_waits_for_python_until_the_last_stair():
    def idle(name):
        step = STEP.one("step", name=name)
        return 1 - step.settings["busy"] / step.median

    with_all_four = idle("+ linear_cross_entropy")
    assert with_all_four > 1.5 * idle("+ attention")
    assert with_all_four > idle("ours") > 0
    assert min(idle("Liger"), idle("Liger, our attention")) > 1.5 * with_all_four
    assert min(STEP.select("step"), key=lambda each: each.median).name == "ours"


@pytest.mark.claim("comes from the attention kernel, and only", "The rest of the gap to the floor")
def test_where_our_lead_comes_from():
    ours = charts.parts_of(STEP, "ours")
    compiled = charts.parts_of(STEP, "compiled")
    lead = {part: compiled[part] - ours[part] for part in ours}
    assert lead["attention"] > lead["everything else"] > abs(lead["GEMMs"])
    assert ours["everything else"] < 1.5 * STEP.extras["floor"]["everything else"]
    assert all(ours[part] > floor for part, floor in STEP.extras["floor"].items())
