import itertools

import pytest
import torch
import torch.distributed as dist
from torch import nn

from labs.kit.questions import Draw, mark_derivable
from labs.pipeline import costs, pipeline_cost, run_ranks, schedules
from labs.pipeline.actions import count_chunks
from labs.pipeline.execution import execute, own_stages
from labs.pipeline.exercises import gpipe
from labs.pipeline.simulation import idle_share, most_held, simulate, total_time

SIZES = list(itertools.product(range(1, 7), range(1, 14)))


@pytest.mark.parametrize(
    ("microbatches", "ms", "busy"), [(12, 30, 0.8), (8, 22, 0.7273), (1, 8, 0.25)]
)
def test_the_worked_cases(microbatches, ms, busy):
    cost = pipeline_cost(4, microbatches)
    assert (cost.total_ms, round(cost.utilization, 4)) == (ms, busy)


@pytest.mark.parametrize("arguments", [(0, 1), (1, 0), (2.0, 1), (1, None), (1, 1, 0), (1, 1, -2)])
def test_nonsense_is_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        pipeline_cost(*arguments)


def test_the_two_definitions_of_the_bubble():
    assert costs.bubble_over_ideal(8, 32) == 0.21875  # the Ultra-Scale Playbook's example
    question = gpipe.idle_share(Draw())
    assert question.answer == 0.2
    assert "the bubble over the ideal time" in mark_derivable(question, 0.25, reveal=False)[1]


def test_gpipe_and_1f1b_take_the_formulas_time_and_differ_in_memory():
    for p, m in SIZES:
        held = {"gpipe": [m] * p, "1f1b": [min(p - rank, m) for rank in range(p)]}
        for name in held:
            schedule = schedules.build(name, p, m)
            assert total_time(simulate(schedule)) == pipeline_cost(p, m, 3).total_ms
            assert idle_share(simulate(schedule)) == pytest.approx((p - 1) / (m + p - 1))
            assert most_held(schedule) == held[name]


def test_interleaving_divides_the_bubble_by_the_chunks():
    for p, groups, v in itertools.product(range(1, 6), range(1, 4), range(1, 5)):
        m = p * groups
        took = total_time(simulate(schedules.build("interleaved", p, m, v)))
        assert took / (3 * m) - 1 == pytest.approx((p - 1) / (v * m))


def test_zero_bubble_has_a_third_of_the_bubbles_time_in_the_same_memory():
    for p, m in SIZES:
        schedule = schedules.build("zero-bubble", p, m)
        assert max(most_held(schedule)) == min(p, m)
        if m >= p:
            usual = total_time(simulate(schedules.build("1f1b", p, m))) - 3 * m
            assert total_time(simulate(schedule)) - 3 * m == usual / 3


@pytest.mark.parametrize("slowness", [[2, 2, 2, 3], [2, 5, 2, 3], [4, 1, 1, 1]])
def test_the_slowest_stage_sets_the_pace(slowness):
    timeline = simulate(schedules.build("gpipe", 4, 12), slowness=slowness)
    assert total_time(timeline) == 3 * (sum(slowness) + 11 * max(slowness))


def test_every_schedules_gradients_match_the_unsplit_model_and_pytorchs_pipelines():
    def work():
        from torch.distributed import pipelining

        torch.manual_seed(0)
        rank = dist.get_rank()
        ranks = dist.get_world_size()
        cpu = torch.device("cpu")
        weights = torch.randn(12, 6, 6) / 2
        batch, target = torch.randn(2, 12, 6)

        def layers(matrices):
            linears = [nn.Linear(6, 6, bias=False) for _ in matrices]
            for linear, w in zip(linears, matrices, strict=True):
                linear.weight.data = w.T.clone()
            return nn.Sequential(*(part for each in linears for part in (each, nn.Tanh())))

        def gradients(module):
            return torch.stack([each.grad.T for each in module.parameters()])

        whole = layers(weights)
        nn.functional.mse_loss(whole(batch), target).backward()
        peers = {
            "gpipe": pipelining.ScheduleGPipe,
            "1f1b": pipelining.Schedule1F1B,
            "interleaved": pipelining.ScheduleInterleaved1F1B,
            "zero-bubble": pipelining.ScheduleInterleavedZeroBubble,
        }
        for name, peer in peers.items():
            schedule = schedules.build(name, ranks, 6)
            chunks = count_chunks(schedule)
            stages = own_stages(weights, chunks)
            execute(schedule[rank], stages, batch, target)
            ours = [torch.stack(stage.grads) for stage in stages]
            unsplit = gradients(whole).chunk(ranks * chunks)[rank::ranks]
            torch.testing.assert_close(ours, list(unsplit), atol=1e-7, rtol=1e-4)

            modules = [layers(stage.weights) for stage in stages]
            theirs = [
                pipelining.PipelineStage(module, chunk * ranks + rank, ranks * chunks, cpu)
                for chunk, module in enumerate(modules)
            ]
            given = theirs[0] if name in ("gpipe", "1f1b") else theirs
            pipeline = peer(given, 6, loss_fn=nn.functional.mse_loss)
            pipeline.step(*[batch] * (rank == 0), target=target if rank == ranks - 1 else None)
            torch.testing.assert_close(ours, list(map(gradients, modules)), atol=1e-7, rtol=1e-4)
        return min(float(each.abs().max()) for each in ours)

    assert min(run_ranks(work, 3)) > 1e-3  # so that the tolerances above mean something
