"""What g++ lets through and NVIDIA's compiler does not."""

import pytest

from labs.kit import checking
from labs.tiling import LAB


def test_nvrtcs_refusal_is_shown_at_its_line():
    pytest.importorskip("cupy")
    exercise = LAB.exercise("naive")
    result = checking.check_code(
        LAB, exercise, f"__global__ int answer() {{ return 1; }}\n{LAB.solution(exercise)}"
    )
    assert result.message.startswith("Line 1: NVIDIA's compiler refuses this")
