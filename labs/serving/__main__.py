"""The chapter's worked example: one server under one load, on the modelled clock."""

import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from labs.kit.errors import UsageError, run_command
from labs.kit.quantities import TIME, show
from labs.serving import metrics, workloads
from labs.serving.engine import policy
from labs.serving.engine.scheduler import ImpossibleBatch, Policy
from labs.serving.simulation import Server, Step, simulate, token_times

POLICY = typer.Option("--policy", exists=True, dir_okay=False, help="A file that has `schedule`.")
MOST_THRASHING = 1000  # steps that pre-empt somebody, with no new token for anybody in between


def main(
    rate: Annotated[float, typer.Option(help="Requests a second.")] = 60,
    requests: Annotated[int, typer.Option(min=1)] = 300,
    prompt: Annotated[int, typer.Option(min=1, help="The mean length of a prompt.")] = 256,
    output: Annotated[int, typer.Option(min=1, help="The mean length of an output.")] = 128,
    pages: Annotated[int, typer.Option(min=1, help="Of 16 tokens each.")] = 30_720,
    max_batch_tokens: Annotated[int, typer.Option(min=1)] = 512,
    max_running: Annotated[int, typer.Option(min=1)] = 512,
    file: Annotated[Path | None, POLICY] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Simulate Llama 3 8B on an H100, with the engine's policy or with your own."""
    schedule = policy.schedule if file is None else _policy_in(file)
    rng = np.random.default_rng(seed)
    arrivals = workloads.chat(rng, requests, rate, prompt, output, max_new_tokens=8 * output)
    server = Server(pages, 16, max_batch_tokens, max_running)
    steps = _to_the_end(simulate(schedule, arrivals, server))
    summary = metrics.summarise([each.seconds for each in arrivals], token_times(steps))
    preemptions = sum(len(step.preempted) for step in steps)
    print(
        f"Simulated: {requests:,} requests, {rate:g} a second, in {len(steps):,} steps with "
        f"{preemptions:,} pre-emptions.\n"
        f"  throughput           {summary.throughput:,.0f} new tokens a second\n"
        f"  time to first token  median {show(summary.median_first_token, TIME)}, "
        f"p99 {show(summary.p99_first_token, TIME)}\n"
        f"  time between tokens  median {show(summary.median_gap, TIME)}, "
        f"p99 {show(summary.p99_gap, TIME)}"
    )


def _to_the_end(run: Iterable[Step]) -> list[Step]:
    """A policy of one's own may ask for the impossible, or never finish."""
    steps = []
    thrashing = 0
    try:
        for step in run:
            steps.append(step)
            gains = any(work.gains for work in step.work)
            thrashing = 0 if gains else thrashing + bool(step.preempted)
            if thrashing == MOST_THRASHING:
                raise UsageError(
                    f"Stopped in step {len(steps) - 1:,}: the policy has pre-empted in "
                    f"{MOST_THRASHING:,} steps since anybody got a token."
                )
    except ImpossibleBatch as error:
        raise UsageError(
            f"Step {len(steps):,} cannot be run. {error} Here, as in the project, a policy must "
            "mind the token budget, the pages and the places all at once."
        ) from None
    return steps


def _policy_in(file: Path) -> Policy:
    names = runpy.run_path(str(file))
    if "schedule" not in names:
        raise UsageError(f"{file} must define `schedule`.")
    return names["schedule"]


if __name__ == "__main__":
    run_command(main)
