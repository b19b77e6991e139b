"""The benchmark itself. Every rank runs this, and checks its gradients before they are timed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import torch
import torch.distributed as dist
from torch import Tensor

from labs.kit.measure.cluster import clock, gathered, race, require_close, start_together, tell
from labs.kit.measure.records import Series
from labs.pipeline import schedules
from labs.pipeline.actions import Schedule, count_chunks
from labs.pipeline.execution import Links, Stage, execute, own_stages

LAYERS_ON_A_RANK = 2


@dataclass
class Step:
    """One schedule, ready to run. It keeps this rank's timeline of every run, in seconds."""

    schedule: Schedule
    stages: list[Stage]
    batch: Tensor
    links: Links
    timelines: list[list[tuple[float, float]]] = field(default_factory=list)

    def __call__(self) -> None:
        now, actions = partial(clock, self.batch.device), self.schedule[dist.get_rank()]
        begun = now()
        spans = execute(actions, self.stages, self.batch, self.batch.flip(0), self.links, now)
        self.timelines.append([(start - begun, end - begun) for start, end in spans])


def _open_links(device: torch.device) -> Links:
    """NCCL ignores tags, and keeps a group's messages in order. So each route has its own group."""
    ranks, links = dist.get_world_size(), {}
    for kind, step in (("F", 1), ("B", -1)):
        for sender in range(ranks):
            receiver, hello = (sender + step) % ranks, torch.zeros(1, device=device)
            links[kind, sender] = group = dist.new_group(sorted([sender, receiver]))
            if dist.get_rank() == sender:  # the first message connects them, and both must wait
                dist.send(hello, receiver, group)
            elif dist.get_rank() == receiver:
                dist.recv(hello, sender, group)
    return links


def _unsplit_gradients(weights: Tensor, batch: Tensor) -> Tensor:
    weights, x = weights.clone().requires_grad_(), batch
    for w in weights.unbind():
        x = torch.tanh(x @ w)
    return torch.autograd.grad(torch.nn.functional.mse_loss(x, batch.flip(0)), weights)[0]


def run(quick: bool, device: torch.device) -> Iterator[Series]:
    ranks, same = dist.get_world_size(), torch.Generator().manual_seed(0)
    width, rows = (128, 128) if quick else (1024, 512) if device.type == "cpu" else (4096, 4096)
    weights = torch.randn(ranks * LAYERS_ON_A_RANK, width, width, generator=same) / width**0.5
    weights, batch = weights.to(device), torch.randn(rows, width, generator=same).to(device)
    links, want = _open_links(device), _unsplit_gradients(weights, batch)

    def checked(name: str, microbatches: int) -> Step:
        schedule = schedules.build(name, ranks, microbatches)
        step = Step(schedule, own_stages(weights, count_chunks(schedule)), batch, links)
        start_together(device)
        step()
        for stage, exact in zip(step.stages, own_stages(want, len(step.stages)), strict=True):
            require_close(name, torch.stack(stage.grads), torch.stack(exact.weights))
        return step

    about, rounds = {"rows": rows, "width": width}, 3 if quick else 9
    tell("Timing the four schedules")
    steps = {name: checked(name, 2 * ranks) for name in schedules.TITLES}
    for name, times in race(steps, device, rounds).items():
        typical = times.seconds.index(times.median) - rounds  # the run of median length
        spans = [[round(at, 6) for at in span] for span in steps[name].timelines[typical]]
        yield times.series(
            "schedules", name, microbatches=2 * ranks, spans=gathered(spans), **about
        )

    tell("Timing more and more microbatches")
    counts = [1, 4, 16] if quick else [1, 2, 4, 8, 16, 32, 64, 128]
    steps = {str(count): checked("1f1b", count) for count in counts}
    for name, times in race(steps, device, 3 if quick else 5).items():
        work = sorted(sum(end - start for start, end in run) for run in steps[name].timelines[2:])
        busy = round(sum(gathered(work[len(work) // 2])) / ranks, 6)
        yield times.series("microbatches", "1f1b", microbatches=int(name), busy=busy, **about)
