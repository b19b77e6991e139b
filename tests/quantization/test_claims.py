"""What the quantisation chapter says its measurements show. After a new record, reword failures."""

from itertools import pairwise

import pytest
import torch

from labs.kernels import quantize
from labs.kit.measure.records import shipped
from labs.quantization import LAB, costs
from labs.quantization.figures.charts import chip_of, divergence, shape_of, speed_ups
from labs.quantization.figures.facts import fp8_race, quickest_read, ratio

SPEED = shipped(LAB.folder, "speed")
ERROR = shipped(LAB.folder, "error")
INT4 = speed_ups(SPEED, "int4")


def modelled(rows):
    return costs.speed_up(rows, *shape_of(SPEED), costs.INT4, chip_of(SPEED))


@pytest.mark.claim("each extra bit cuts the divergence to about a quarter")
@pytest.mark.parametrize("scale", ["channel", "group"])
def test_a_bit_is_worth_a_factor_of_four(scale):
    for fewer, more in pairwise((5, 6, 8)):
        gain = divergence(ERROR, scale, fewer) / divergence(ERROR, scale, more)
        assert 3.4 < gain ** (1 / (more - fewer)) < 4.6


@pytest.mark.claim("is worth more than two extra bits, and costs a quarter of one")
def test_groups_are_worth_two_bits():
    assert divergence(ERROR, "group", 4) < divergence(ERROR, "tensor", 6)
    assert costs.bits_per_weight(4, ERROR.extras["group"]) == 4.25


@pytest.mark.claim("is roughly what the rounding adds to the", "there is next to nothing to lose")
def test_the_divergence_is_about_the_added_loss():
    original = ERROR.one("error", name="original").settings["loss"]
    for scale in ("channel", "group"):
        added = ERROR.one("error", name=scale, bits=4).settings["loss"] - original
        assert added == pytest.approx(divergence(ERROR, scale, 4), rel=0.2)
        assert divergence(ERROR, scale, 8) < 0.002 * original


@pytest.mark.claim("The diamond is e4m3, which does worse")
def test_int8_keeps_more_of_the_weights_than_fp8():
    assert divergence(ERROR, "fp8", 8) > 2 * divergence(ERROR, "channel", 8)


@pytest.mark.claim("its error is a little under the 12% that we worked out")
def test_the_sixteenth_code_lowers_the_error():
    weight = torch.randn(64, 256, generator=torch.Generator().manual_seed(0))
    error = (quantize(weight, "int4").dequantize() - weight).norm() / weight.norm()
    assert 0.09 < error < 0.11


@pytest.mark.claim("is under a microsecond of")
def test_a_small_layer_is_read_in_less_time_than_a_launch():
    reading = 1536 * 576 * 2 / chip_of(SPEED).bandwidth
    assert reading < 1e-6 < SPEED.one("floor", name="nothing").median


@pytest.mark.claim("28,672 × 8,192 weights. In bf16", "a plateau, a slope, and then no gain")
def test_the_speed_up_has_the_models_shape():
    assert shape_of(SPEED) == (28672, 8192)
    assert SPEED.select("batch")[0].settings["dtype"] == "bfloat16"
    assert min(INT4[rows] for rows in (1, 2, 4, 8, 16)) > 0.95 * INT4[1]
    assert INT4[16] > INT4[64] > INT4[128] > INT4[256]
    assert all(gain < 1 for rows, gain in INT4.items() if rows >= 512)


@pytest.mark.claim("so no kernel could do much better than")
def test_reading_alone_is_quicker_than_the_kernel_and_slower_than_the_model():
    cublas = SPEED.one("batch", name="cuBLAS", rows=1).median
    assert INT4[1] < cublas / quickest_read(SPEED) < modelled(1)


@pytest.mark.claim("starts to fall well before the crossover", "int4 is already behind bf16")
def test_the_slope_starts_early():
    assert costs.crossover(*shape_of(SPEED), costs.INT4, chip_of(SPEED)) > 32
    assert INT4[32] < 0.8 * INT4[1]
    assert INT4[256] < 1


@pytest.mark.claim("Beyond 256 rows, `quantized_linear` gives up", "much as its bytes foretold")
def test_a_large_batch_dequantises_first():
    unfused = speed_ups(SPEED, "dequantise first")
    assert INT4[256] > 1.2 * unfused[256]
    assert INT4[512] == pytest.approx(unfused[512], rel=0.05)
    assert unfused[1] == pytest.approx(16 / (4.125 + 16 + 16), rel=0.1)
    assert INT4[4096] > 0.9


@pytest.mark.claim("fp8 is the steady one")
def test_fp8_gains_at_every_batch():
    assert min(speed_ups(SPEED, "fp8").values()) > 1.2


@pytest.mark.claim("If it skips that step")
def test_fast_sums_are_quicker_and_less_exact():
    fast, ours = fp8_race(SPEED, "fast", 8192)
    assert ratio(fast, ours) < ratio(*fp8_race(SPEED, "exact", 8192))
    assert fast.settings["error"] > 1.2 * ours.settings["error"]
    exact, _ = fp8_race(SPEED, "exact", 8192)
    assert ours.settings["error"] < 1.01 * exact.settings["error"]
