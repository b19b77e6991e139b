"""The modelled clock and the simulator, against sums done by hand and against published values."""

import math
from itertools import islice

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer import Typer
from typer.testing import CliRunner

from labs.kit import checking
from labs.kit.errors import UsageError
from labs.roofline.chips import DATASHEETS
from labs.roofline.costs import decode_seconds
from labs.serving import LAB, decisions, metrics, static, workloads
from labs.serving.__main__ import main
from labs.serving.clock import LLAMA_ON_H100, Clock
from labs.serving.engine import policy
from labs.serving.exercises import preempt, price, shared
from labs.serving.figures import knobs, scenarios, timeline
from labs.serving.project import rush_hour
from labs.serving.simulation import Arrival, Server, simulate, token_times


def clock_of(parameters, token_bytes, peak, bandwidth):
    return Clock(2 * parameters / bandwidth, 2 * parameters / peak, token_bytes / bandwidth)


@pytest.mark.parametrize(("batch", "ms"), [(1, 4.98), (8, 12.13), (16, 20.30)])
def test_llama_2_13b_on_eight_v5e_chips_is_as_the_scaling_book_has_it(batch, ms):
    chip = DATASHEETS["TPU v5e"]
    clock = clock_of(13e9, 2 * 40 * 40 * 128 * 2, 8 * chip.peak, 8 * chip.bandwidth)
    assert 1000 * clock.step_seconds(batch, batch * 8192) == pytest.approx(ms, rel=0.02)


@pytest.mark.parametrize("batch", [1, 16, 256, 1024])
def test_the_chapters_clock_is_the_roofline_chapters_formula_rounded(batch):
    exact = decode_seconds(batch, 8e9, 1024 * 128 * 1024, DATASHEETS["H100"])
    assert LLAMA_ON_H100.step_seconds(batch, batch * 1024) == pytest.approx(exact, rel=0.02)


def test_the_cache_wasted_with_and_without_pages_is_in_vllms_published_ranges():
    used, reserved, paged = [], [], []

    def watching(batch):
        policy.schedule(batch)
        used.append(sum(request.computed + n for request, n in batch.tokens.items()))
        reserved.append(sum(request.longest for request in batch.tokens))
        paged.append((batch.total_pages - batch.free_pages) * batch.page_size)

    arrivals = workloads.chat(np.random.default_rng(0), 100, rate=100)
    list(simulate(watching, arrivals, Server(4096)))
    assert 0.6 < 1 - sum(used) / sum(reserved) < 0.8
    assert 0 < 1 - sum(used) / sum(paged) < 0.04


def test_a_run_by_hand():
    clock = Clock(weights=4, token=1, key=0.5, fixed=1)
    arrivals = [Arrival(10, [7] * 8, 2, 9), Arrival(11, [8], 1, 9), Arrival(100, [9], 5, 1)]
    steps = list(simulate(policy.schedule, arrivals, Server(8, max_batch_tokens=6), clock))
    first = 1 + 6 + 6 * 0.5  # the second request comes too late for it
    second = 1 + 4 + (8 + 1) * 0.5
    third = 1 + 4 + 9 * 0.5
    both = 10 + first + second
    assert token_times(steps) == [[both, both + third], [both], [100 + 1 + 4 + 0.5]]


def test_the_chapters_log():
    summary = metrics.summarise([0, 20], [[30, 35, 40], [40, 50]])
    assert summary == (5 / 50, 20, 30, 5, 10)
    assert metrics.percentile(range(1000, 0, -1), 99) == 990


def test_a_replay_is_the_run_itself_with_its_sharing_and_preemption():
    rng = np.random.default_rng(0)
    system = workloads.text(rng, 20)
    chats = workloads.chat(rng, 40, 300, prompt=8, output=20, max_new_tokens=60)
    arrivals = [each._replace(prompt=[*system, *each.prompt]) for each in chats]
    server = Server(40, 4, 16)
    steps = list(simulate(policy.schedule, arrivals, server))
    notes = decisions.record(policy.schedule, arrivals, server)
    assert any(step.preempted for step in steps)
    assert decisions.replay(notes, arrivals, server) == steps


@pytest.mark.parametrize(
    ("arrivals", "message"),
    [
        ([Arrival(2, [1], 1, 1), Arrival(1, [1], 1, 1)], "in order of time"),
        ([Arrival(0, [1], 0, 1)], "output_length"),
        ([Arrival(0, [1] * 17, 1, 1)], "can never fit"),
    ],
)
def test_bad_arrivals_are_refused(arrivals, message):
    with pytest.raises(UsageError, match=message):
        list(islice(simulate(policy.schedule, arrivals, Server(1)), 9))


@pytest.mark.parametrize("constants", [(0, 1, 1), (1, -1, 1), (1, 1, math.nan)])
def test_a_bad_clock_is_refused(constants):
    with pytest.raises(UsageError):
        Clock(*constants)


def test_the_small_figures_show_what_the_chapter_says():
    assert len(scenarios.four_requests(static.schedule)) == 9
    assert len(scenarios.four_requests(policy.schedule)) == 7
    full = scenarios.a_full_pool()
    assert [number for number, step in enumerate(full) if step.preempted] == [3]
    assert [(work.request, work.tokens) for work in full[7].work] == [(1, 9)]
    whole_wait, whole_gap = scenarios.wait_and_gap(scenarios.a_long_prompt(3000, 4096))
    wait, gap = scenarios.wait_and_gap(scenarios.a_long_prompt(3000, 512))
    assert (round(whole_gap), round(gap)) == (48, 8)
    assert 0 < wait - whole_wait < 1
    # 3,000 tokens at 126 a step are 24 steps of 4.8 ms, with 39,000 keys, after a wait of 0.4 ms.
    assert "C waits 117." in knobs.stall.scene(budget=128, prompt=3000).sentence


def test_the_three_servers_fill_up_in_turn():
    static_batches, reserved, paged = map(scenarios.waits_under_load, scenarios.SERVERS)
    assert scenarios.RESERVED_PLACES == 60
    assert static_batches[10] > 1 and reserved[10] == paged[10] < 0.05
    assert reserved[120] > 5 * paged[120]


def test_a_request_of_that_figure_needs_8_ms_of_the_gpu_however_large_the_batch():
    arrivals = workloads.chat(np.random.default_rng(0), scenarios.REQUESTS, 1)
    lengths = [(len(each.prompt), each.output_length) for each in arrivals]
    tokens = np.mean([prompt + output - 1 for prompt, output in lengths])
    keys = np.mean([sum(range(prompt, prompt + output)) for prompt, output in lengths])
    assert round(1000 * (tokens * LLAMA_ON_H100.token + keys * LLAMA_ON_H100.key)) == 8


def test_no_seed_moves_the_counts_of_the_preempted_crowd():
    def counts(seed):
        cases = checking.cases_of(preempt.EXERCISE, seed)
        runs = [
            simulate(policy.schedule, case.inputs["arrivals"], Server(**case.inputs["server"]))
            for case in cases
            if case.expected
        ]
        return [[step.tokens for step in run] for run in runs]

    assert counts(0) == counts(1) != []


def test_a_legend_names_only_what_is_drawn():
    def labels(places):
        arrivals = [Arrival(0, [1], 2, 2)] * 2
        steps = list(simulate(policy.schedule, arrivals, Server(8, max_running=places)))
        figure = Figure()
        timeline.legend(figure, steps)
        return [text.get_text() for text in figure.legends[0].get_texts()]

    assert labels(places=2) == ["prefill", "decode"]
    assert labels(places=1) == ["prefill", "decode", "waiting"]


def test_the_engines_own_policy_earns_only_bronze():
    source = (LAB.folder / "engine/policy.py").read_text()
    source = source.replace("from labs.serving.engine.scheduler import Batch", "Batch = object")
    assert checking.check_code(LAB, LAB.project("rush_hour"), source).tier == "bronze"


def test_the_price_that_a_learner_is_shown_is_on_the_chapters_clock():
    case = checking.cases_of(price.EXERCISE, 0)[-1]
    prefill = 2000 * (16e-6 + 40e-9)
    assert case.expected.value == pytest.approx(prefill + 100 * (4.8e-3 / 64 + 2050.5 * 40e-9))


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ([[(0, 1)], [(0, 1), (1, 600)]], "1 are one slow step, and 0 are of a request"),
        ([[(0, 1)], [(1, 600)], [(0, 1)]], "0 are one slow step, and 1 are of a request"),
    ],
)
def test_a_long_gap_is_put_down_to_a_slow_step_or_to_sitting_out(steps, told):
    arrivals = [Arrival(0, [1], 2, 2), Arrival(0, [2] * 600, 1, 1)]
    case = shared.serving_case("two requests", arrivals, Server(64, max_batch_tokens=1024))
    assert told in rush_hour.where_the_long_gaps_come_from(case, {"steps": steps})


FOR_EVER = """
def schedule(batch):
    for request in batch.running:
        batch.preempt(request)
    batch.add(batch.waiting[0], 1)
"""


@pytest.mark.parametrize(
    ("source", "message"),
    [(FOR_EVER, "since anybody got a token"), ("def schedule(batch): ...", "Step 0 cannot be run")],
)
def test_the_worked_example_stops_a_policy_that_cannot_finish(source, message, tmp_path):
    file = tmp_path / "policy.py"
    file.write_text(source)
    with pytest.raises(UsageError, match=message):
        main(requests=2, file=file)


def test_the_worked_example_runs_a_file_of_your_own():
    app = Typer()
    app.command()(main)

    def printed(*flags):
        done = CliRunner().invoke(app, ["--requests", "20", "--output", "10", *flags])
        assert done.exit_code == 0, done.exception
        return done.stdout

    assert "with 0 pre-emptions" in printed()
    assert printed("--policy", str(LAB.folder / "starters/chunked.py")) != printed()
