"""What comes between two blocks of a diffusion transformer: two results and five gradients."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labs.fusion.exercises import shared
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case
from labs.kit.judging import bills
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.project import Cost, Project

EPS = 1e-6
TOLERANCE = 0.01
LEAST_PASSES = 4 + 6


@dataclass(frozen=True)
class Expected:
    results: dict[str, np.ndarray]
    is_counted: bool


def reference(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    x, branch, modulation, d_out, d_stream = (each.astype(np.float64) for each in arrays.values())
    gate, scale, shift = np.split(modulation[:, None], 3, -1)
    stream = x + gate * branch
    rstd = (stream.var(-1, keepdims=True) + EPS) ** -0.5
    normed = (stream - stream.mean(-1, keepdims=True)) * rstd
    d_normed = d_out * (1 + scale)
    centred = d_normed - d_normed.mean(-1, keepdims=True)
    d_x = rstd * (centred - normed * (d_normed * normed).mean(-1, keepdims=True)) + d_stream
    return {
        "stream": stream,
        "out": normed * (1 + scale) + shift,
        "d_x": d_x,
        "d_branch": d_x * gate,
        "d_shift": d_out.sum(1),
        "d_scale": (d_out * normed).sum(1),
        "d_gate": (d_x * branch).sum(1),
    }


def cases(rng: np.random.Generator) -> list[Case]:
    def case(batch: int, tokens: int, width: int, twist: str = "") -> Case:
        size = 0.001 if twist == "entries of about 0.001" else 2
        arrays = {
            "x": normal_fp16(rng, batch, tokens, width, scale=size),
            "branch": normal_fp16(rng, batch, tokens, width, scale=size),
            "modulation": normal_fp16(rng, batch, 3 * width),
            "d_out": normal_fp16(rng, batch, tokens, width),
            "d_stream": normal_fp16(rng, batch, tokens, width),
        }
        if twist == "a gate of 0, and x near 2,000":
            arrays["x"] += 2000
            arrays["modulation"][:, :width] = 0
        shape = f"x is {batch}×{tokens}×{width}"
        expected = Expected(reference(arrays), is_counted=tokens == 256)
        return Case(f"{shape}, {twist}" if twist else shape, arrays, expected)

    # Those of width 100 differ in nothing that Triton specialises on, so they share their kernels.
    return [
        case(2, 5, 100),
        case(3, 67, 100),
        case(2, 9, 100, "a gate of 0, and x near 2,000"),
        case(2, 9, 100, "entries of about 0.001"),
        case(1, 3, 1152),
        case(2, 256, 192),
    ]


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    for name, want in case.expected.results.items():
        shared.compare(name, run["results"][name], want, tolerance=TOLERANCE)


def count(case: Case, run: Run) -> dict[str, float]:
    if not case.expected.is_counted:
        return {}
    x = case.inputs["x"]
    return {
        "bytes": bills.bytes_moved(run) / (LEAST_PASSES * x.nbytes),
        "saved": run["saved"] / x.nbytes,
        "launches": len(run["kernels"]),
        "rows": max(kernel["busiest"] for kernel in run["kernels"]) / x[0, 0].nbytes,
    }


PROJECT = Project(
    name="adaptive_norm",
    title="A diffusion transformer's norm",
    signature="def adaptive_norm(\n"
    "    x: Tensor, branch: Tensor, gate: Tensor, scale: Tensor, shift: Tensor\n"
    ") -> tuple[Tensor, Tensor]: ...",
    specification=Path(__file__).with_suffix(".md"),
    cases=cases,
    harness=Call("train"),
    judge=judge,
    costs=(
        Cost(
            "bytes",
            "Loaded and stored, forward and backward, over the least: 10 passes over a tensor the "
            "size of `x`.",
            bronze=2.5,
            silver=1.6,
            gold=1.1,
        ),
        Cost(
            "saved",
            "The bytes held between the forward pass and the backward pass, over the size of `x`. "
            "The two results are free, but `x` and `branch` count if you keep them.",
            silver=2.1,
            gold=1.1,
        ),
        Cost("launches", "Of your kernels and PyTorch's, forward and backward.", gold=6),
        Cost(
            "rows",
            "The most bytes that any one program moves, over those in one row of `x`. A few long "
            "programs would leave most of a GPU idle.",
            silver=800,
            gold=800,
        ),
    ),
    count=count,
    by_line=bills.line_costs,
    explain=explain_kernel,
    has_kernel=True,
)
