"""The chapter's arithmetic, and the lab's counts against torch's own."""

import json
import re

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from labs.roofline import costs
from labs.roofline.bench import decoder
from labs.roofline.chips import DATASHEETS
from labs.roofline.solutions.training import training_days
from labs.roofline.traffic import Traffic
from tools.project import ROOT

CELLS = json.loads((ROOT / "chapters/02_roofline.ipynb").read_text(encoding="utf-8"))["cells"]
PROSE = "\n".join("".join(cell["source"]) for cell in CELLS)
H100 = DATASHEETS["H100"]


@pytest.mark.parametrize("name", DATASHEETS)
def test_the_chapters_table_is_the_one_that_the_questions_use(name):
    chip, cells = DATASHEETS[name], re.findall(rf"\| \[{name}\]\(https.*", PROSE)[0].split("|")
    assert [float(cells[at].replace(",", "")) for at in (2, 4, 6)] == [
        chip.peak / 1e12,
        chip.bandwidth / 1e9,
        round(chip.balance),
    ]


@pytest.mark.parametrize("batch", [1, 16, 256])
def test_the_decoding_table(batch):
    cache = 32 * 2 * 1024 * 8 * 128 * 2
    step, attention = costs.decode_seconds(batch, 8e9, cache, H100), batch * cache / H100.bandwidth
    row = f"{1e3 * (step - attention):.1f} ms | {1e3 * attention:.2f} ms | {batch / step:,.0f}"
    assert f"| {batch} | {row} | {1 / step:.0f} |" in PROSE


def test_the_small_examples():
    assert costs.matmul(2, 4, 3) == (48, 52)
    assert costs.add(10**9).flops / costs.add(10**9).seconds(H100) == pytest.approx(
        0.56e12, rel=0.01
    )
    assert costs.attention(4096, 4096, 1, 1, 128).intensity == 2048
    assert costs.attention(1, 4096, 1, 1, 128).intensity == pytest.approx(1, rel=0.01)
    assert 24 * training_days(6.74e9, 2e12, 1, 312e12, 0.39) == pytest.approx(184_320, rel=0.01)


def test_training_a_layer_takes_six_operations_for_each_weight_and_token():
    x, w = torch.ones(7, 5, requires_grad=True), torch.ones(5, 3, requires_grad=True)
    with FlopCounterMode(display=False) as counter:
        (x @ w).sum().backward()
    assert counter.get_total_flops() == 6 * w.numel() * len(x)


def test_the_timed_decoder_does_the_work_that_its_model_counts():
    model = decoder.Decoder(decoder.TOY, batch=4, context=9, like=torch.zeros(1))
    with Traffic() as traffic:
        assert model(torch.randn(3, model.width)).isfinite().all()
    assert sum(kernel["flops"] for kernel in traffic.kernels) == 2 * model.parameters * 3
    assert model.cache_bytes == 4 * 2 * 9 * 2 * 64 * 4


@pytest.mark.parametrize(
    ("expression", "passes"),
    [
        ("2 * x + 1", 4),
        ("x.mul_(2).add_(1)", 4),
        ("torch.relu(x * y + y)", 8),
        ("x * x", 2),
        ("x.copy_(y)", 2),
        ("torch._foreach_add_([x], [y])", 3),
        ("x.T[None].detach()", 0),
    ],
)
def test_passes_are_counted_as_the_chapter_counts_them(expression, passes):
    x, y = torch.ones(4, 4), torch.ones(4, 4)
    with Traffic() as traffic:
        eval(expression, {"torch": torch, "x": x, "y": y})
    assert sum(kernel["read"] + kernel["written"] for kernel in traffic.kernels) == passes * 64
