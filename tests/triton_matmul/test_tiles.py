"""The chapter's arithmetic, against published values, NumPy and the real compiler."""

import numpy as np
import pytest

from labs.kit.judging.tolerance import wrong_entries
from labs.kit.quantities import KIB
from labs.kit.questions import Draw
from labs.triton_matmul import LAB
from labs.triton_matmul.exercises.accumulator import stalled_sum
from labs.triton_matmul.exercises.program_ids import elements_loaded
from labs.triton_matmul.tiles import Tile, launch_order, strips


def test_the_first_nine_tiles_fetch_what_tritons_tutorial_says():
    assert [strips(launch_order(9, 9, group)[:9]) * 9 for group in (1, 3)] == [90, 54]


def test_five_stages_of_the_large_tile_need_320_kib():
    assert Tile(256, 256, 64, stages=5).shared_bytes == 320 * KIB


def test_an_fp16_sum_stalls_where_the_question_says():
    total = np.float16(0)
    for _ in range(5000):
        total += np.float16(1)
    assert total == stalled_sum(Draw()).answer


def test_zeros_do_not_pass_for_tiny_values_and_nan_never_does():
    want = np.array([1e-5, -1e-5, 1.0])
    assert wrong_entries(np.array([0, 0, np.nan], np.float16), want).all()
    assert not wrong_entries(want.astype(np.float16), want).any()


def test_the_checker_counts_the_loads_that_the_question_derives():
    pytest.importorskip("triton")
    from labs.kit.checking import check_code

    exercise = LAB.exercise("program_ids")
    counted = check_code(LAB, exercise, LAB.solution(exercise)).counts["elements loaded"]
    assert counted == f"{elements_loaded(Draw()).answer:,}" == "34,560"


@pytest.mark.parametrize(
    ("capability", "tile", "buffers"),
    [
        (90, Tile(128, 256, 64, 8, 4), 4),
        (90, Tile(64, 64, 32), 3),
        (80, Tile(64, 64, 32), 2),
        (75, Tile(64, 64, 32), 1),
    ],
)
def test_the_shared_memory_model_is_exact_on_hopper_and_safe_elsewhere(capability, tile, buffers):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from labs.triton_matmul.solutions.ragged_edges import kernel

    blocks = {name: size for name, size in tile.options().items() if name.startswith("BLOCK")}
    signature = dict(
        zip(kernel.arg_names, ["*fp16"] * 3 + ["i32"] * 3 + ["constexpr"] * 3, strict=True)
    )
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(6)}
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, signature, blocks, aligned),
        target=GPUTarget("cuda", capability, 32),
        options={"num_warps": tile.warps, "num_stages": tile.stages},
    )
    assert compiled.metadata.shared <= tile.shared_bytes
    if capability >= 80:
        assert compiled.metadata.shared == tile.shared_bytes // tile.stages * buffers
    assert ("mma" in compiled.asm["ptx"].replace("comma", "")) == (capability >= 80)
