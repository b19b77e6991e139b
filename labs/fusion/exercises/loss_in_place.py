"""The loss's gradient is known as soon as the loss is, and fits where the logits were."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.exercises.shared import labels_for, losses_and_gradients
from labs.fusion.figures.pictures import passes_by_kernel
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import TIME, show
from labs.kit.questions import Derivable, Draw

MOST_PASSES = 3


def loss_time(draw: Draw) -> Derivable:
    tokens = draw(16_384, 2048, 4096, 8192, 32_768)
    one_pass = tokens * 128_256 * 2 / 3e12
    return Derivable(
        f"One kernel finds the losses of {tokens:,} tokens, and overwrites their logits with the "
        "gradient. A row has 128,256 logits in bf16, which is too many for a program to hold. If "
        "no load hits the cache, and memory moves 3 TB/s, how long does it take at best?",
        TIME,
        3 * one_pass,
        "It reads each row once for the log-sum-exp, by the online softmax. Then it reads the row "
        f"again and writes the gradient. 3 × {tokens:,} × 128,256 × 2 bytes, over 3 TB/s, is "
        f"{show(3 * one_pass, TIME)}.",
        mistakes=[
            (2 * one_pass, "That reads a row once. But no gradient is known until the row ends."),
            (4 * one_pass, "That reads a row three times. Its max and its sum can share a walk."),
            (6 * one_pass, "That is in fp32. The logits stay in 16 bits in memory."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(
        tokens: int, vocabulary: int, twist: str = "", shift: float = 0, counted: bool = False
    ) -> Case:
        logits = normal_fp16(rng, tokens, vocabulary, scale=2) + np.float16(shift)
        labels = labels_for(rng, tokens, vocabulary, slice(1, None, 3) if twist else slice(0))
        labels[0] = vocabulary - 1
        labels[-1] = 0
        label = f"logits are {tokens}×{vocabulary}" + (f", {twist}" if twist else "")
        return Case(label, {"logits": logits, "labels": labels, "block": 64}, expected=counted)

    return [
        case(3, 11),
        case(3, 150),
        case(6, 150, "some labels are −100"),
        case(6, 150, "all near 200", 200),
        case(6, 150, "all near −200", -200),
        case(6, 601, counted=True),
    ]


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    (logits,) = shared.wide(case, "logits")
    labels = case.inputs["labels"]
    losses, gradients = losses_and_gradients(logits, labels)
    lse = np.logaddexp.reduce(logits, 1)
    is_ignored = labels == -100
    wrong_losses = {
        "Each loss is the log-sum-exp alone. Take away the label's logit.": lse,
        "The losses have the wrong sign.": -losses,
        "A token whose label is −100 should have a loss of 0.": losses + lse * is_ignored,
    }
    shared.compare("losses", run["results"]["losses"], losses, wrong_losses, tolerance=1e-4)

    softmax = np.exp(logits - lse[:, None])
    one_hot = np.arange(logits.shape[1]) == labels[:, None]
    in_each_block = np.arange(logits.shape[1]) % case.inputs["block"] == labels[:, None]
    wrong_gradients = {
        "`logits` is unchanged. Overwrite it with the gradient.": logits,
        "That is the softmax alone. Take 1 from the label's entry.": softmax,
        "The gradient has the wrong sign.": -gradients,
        "A token whose label is −100 should have a gradient of 0.": softmax - one_hot,
        "A token whose label is −100 keeps its logits. Overwrite them with 0.": np.where(
            is_ignored[:, None], logits, gradients
        ),
        "The label is compared with a place in the block, and not in the row.": (
            softmax - in_each_block
        ),
    }
    shared.compare("logits", run["results"]["logits"], gradients, wrong_gradients)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    shared.require_passes(run, case.inputs["logits"], MOST_PASSES)
    shared.require_one_launch(run)
    return "One launch, with no second tensor of the logits' size."


EXERCISE = Exercise(
    name="loss_in_place",
    position=6,
    title="Turn the logits into their gradient",
    question=loss_time,
    cases=cases,
    harness=Call("loss_in_place"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: shared.traffic(run, case.inputs["logits"]),
    explain=explain_kernel,
    picture=lambda case, run: passes_by_kernel(run, "logits", case.inputs["logits"].nbytes),
    recount=shared.recount,
    hints=(
        "Once `lse` is known, any block of the softmax is `tl.exp(logits - lse)`.",
        "Copy the loop. Store to the addresses that it loads from, with the same mask. `cols == "
        "label` marks the label's entry, and `tl.where(counts, ..., 0.0)` clears an ignored row.",
        "`gradient = tl.exp(logits - lse) - tl.where(cols == label, 1.0, 0.0)`",
    ),
    example=WrongAnswer(
        "This answer gives an ignored token no loss, but still gives it a gradient.",
        "tl.where(counts, gradient, 0.0)",
        "gradient",
    ),
)
