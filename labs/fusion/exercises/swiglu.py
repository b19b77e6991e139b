"""What a kernel can remake from tensors that it loads anyway need not be saved."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.figures.pictures import passes_by_kernel
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw

MOST_SAVED = 2
MOST_PASSES = 9
MOST_GEMMS = 3


def must_be_saved(draw: Draw) -> Derivable:
    tokens = draw(8192, 1024, 2048, 4096, 16_384)
    one = 32 * tokens * 14_336 * 2
    return Derivable(
        f"Llama 3 8B has 32 layers, each with 14,336 hidden units. It runs on {tokens:,} tokens in "
        "bf16. Of those four tensors, keep only what cannot be remade without a GEMM. How many "
        "bytes is that, over all the layers?",
        BYTES,
        2 * one,
        "`gate` and `up` each come from a GEMM, and the other two follow from them elementwise. "
        f"2 × 32 × {tokens:,} × 14,336 × 2 bytes = {show(2 * one, BYTES)}: half of what eager "
        "PyTorch keeps.",
        mistakes=[
            (one, "That is one tensor for each layer. Could `gate` be remade from `up`?"),
            (3 * one, "That is three tensors for each layer. One of them follows from the others."),
            (4 * one, "That is all four, as eager PyTorch keeps them."),
        ],
        given="Eager SwiGLU saves `gate`, `up`, `silu(gate)` and `hidden = silu(gate) * up`.",
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, hidden: int, scale: float = 2, counted: bool = False) -> Case:
        inputs = {
            "gate": normal_fp16(rng, tokens, hidden, scale=scale),
            "up": normal_fp16(rng, tokens, hidden),
            "weight": normal_fp16(rng, 24, hidden, scale=hidden**-0.5),
            "d_out": normal_fp16(rng, tokens, 24),
        }
        size = "" if scale == 2 else f", with gates of about {scale:g}"
        return Case(f"gate is {tokens}×{hidden}{size}", inputs, expected=counted)

    return [case(5, 9), case(7, 45, 60), case(33, 101, counted=True)]


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    gate, up, weight, d_out = shared.wide(case, "gate", "up", "weight", "d_out")
    results = run["results"]
    sigmoid = (1 + np.tanh(gate / 2)) / 2
    silu = gate * sigmoid
    d_hidden = d_out @ weight
    shared.compare("out", results["out"], (silu * up) @ weight.T)

    wrong_slopes = {
        "`d_gate` leaves out the slope of SiLU.": 1.0,
        "`d_gate` takes SiLU's slope to be the sigmoid. SiLU is a product, so there is a second "
        "term.": sigmoid,
        "`d_gate` has the slope of the sigmoid, and not of SiLU.": sigmoid * (1 - sigmoid),
    }
    slope = sigmoid + silu * (1 - sigmoid)
    wrong_d_gate = {text: d_hidden * up * each for text, each in wrong_slopes.items()}
    wrong_d_gate["`d_gate` lacks the factor `up`."] = d_hidden * slope
    shared.compare("d_gate", results["d_gate"], d_hidden * up * slope, wrong_d_gate)
    wrong_d_up = {"`d_up` is made from `gate`, where it needs `silu(gate)`.": d_hidden * gate}
    shared.compare("d_up", results["d_up"], d_hidden * silu, wrong_d_up)

    if np.isnan(results["d_weight"]).all():
        raise Mistake("`d_weight` is all NaN, which is what `torch.empty` holds in a check.")
    wrong_d_weight = {
        "`d_weight` is made from `silu(gate)`, without `up`.": d_out.T @ silu,
        "`d_weight` is made from `gate * up`, without the SiLU.": d_out.T @ (gate * up),
    }
    shared.compare("d_weight", results["d_weight"], d_out.T @ (silu * up), wrong_d_weight)


def saved(case: Case, run: Run) -> float:
    return round(run["saved"] / case.inputs["gate"].nbytes, 1)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    if saved(case, run) > MOST_SAVED:
        raise Mistake(
            f"Between the forward pass and the backward pass, you hold {saved(case, run):g} times "
            f"the bytes of `gate`. The budget is {MOST_SAVED}."
        )
    gemms = shared.gemms(run)
    if gemms > MOST_GEMMS:
        raise Mistake(f"That takes {gemms} GEMMs, and the budget is {MOST_GEMMS}.")
    shared.require_passes(run, case.inputs["gate"], MOST_PASSES)
    return "Only `gate` and `up` are saved, and their product costs one more store."


EXERCISE = Exercise(
    name="swiglu",
    position=4,
    title="Save less",
    question=must_be_saved,
    cases=cases,
    harness=Call("swiglu"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: {
        "tensors saved": f"{saved(case, run):g}",
        "passes outside the GEMMs": f"{shared.passes(run, case.inputs['gate']):g}",
    },
    explain=explain_kernel,
    picture=lambda case, run: passes_by_kernel(run, "gate", case.inputs["gate"].nbytes),
    recount=shared.recount,
    hints=(
        "The backward kernel has `gate` and `up` in its registers, so it can make `hidden` too.",
        "Give the backward kernel a third output. Then take `hidden` out of `save_for_backward`, "
        "and make an empty tensor for it in `backward`.",
        "`slope = sigmoid + silu * (1 - sigmoid)`, and "
        "`tl.store(hidden_ptr + offsets, silu * up, inside)`",
    ),
    example=WrongAnswer(
        "This answer differentiates only one of SiLU's two factors.", " + silu * (1 - sigmoid)", ""
    ),
)
