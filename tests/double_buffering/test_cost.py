import pytest

from labs.double_buffering import LAB, cost
from labs.double_buffering.cost import Pipeline, Step
from labs.double_buffering.exercises.input_buffers import turn_cycles
from labs.double_buffering.exercises.resident_weights import overlap_gain
from labs.double_buffering.exercises.serial import serial_cycles
from labs.double_buffering.figures import pictures
from labs.kit import checking
from labs.kit.questions import Draw

# Written out again, so that a mistake in the lab's own copy cannot hide.
PUBLISHED = [
    ((256, 1, 1), 102_958),
    ((256, 2, 1), 67_660),
    ((256, 2, 2), 67_425),
    ((512, 2, 2), 53_147),
    ((1024, 2, 2), 43_872),
]


@pytest.mark.parametrize(("pipeline", "cycles"), PUBLISHED)
def test_the_model_is_under_each_published_count_by_less_than_a_tenth(pipeline, cycles):
    assert cost.PUBLISHED[Pipeline(*pipeline)] == cycles
    assert 0.9 * cycles < cost.cycles(Pipeline(*pipeline)) < cycles


def test_the_serial_loop_is_the_sum_of_its_parts():
    turn = 483.6 + 417.5 + 256 * (1.105 + 1.051) + 90
    assert cost.cycles(Pipeline(256, 1, 1)) == pytest.approx(64 * turn)


def test_fixed_costs_overlap_and_bandwidth_is_shared():
    spans = cost.simulate([Step("start", "load", 0, 100), Step("start", "load", 1, 300)])
    assert [span.end for span in spans] == pytest.approx([483.6 + 200, 483.6 + 400])


@pytest.mark.parametrize("kib", [8, 96, 256, 4096, 16384])
@pytest.mark.parametrize("slots", [2, 3, 16])
def test_a_pipeline_lies_between_the_roofline_and_the_serial_loop(kib, slots):
    cycles = cost.cycles(Pipeline(kib, slots, slots))
    assert cost.least_cycles() < cycles <= cost.cycles(Pipeline(kib, 1, 1))


def test_long_compute_hides_every_copy_but_the_first_and_the_last():
    ends = 483.6 + 417.5 + 1024 * (1.105 + 1.051)
    assert cost.cycles(Pipeline(1024, 2, 2), compute=4096) == pytest.approx(16 * 4096 + ends)


def test_the_questions_pencil_sums_agree_with_the_simulation():
    assert serial_cycles(Draw()).answer == pytest.approx(cost.cycles(Pipeline(128, 1, 1)), rel=0.01)
    many = 512 * 1000
    assert turn_cycles(Draw()).answer == pytest.approx(
        cost.cycles(Pipeline(512, 2, 1), many) / 1000, rel=0.03
    )
    serial, double = (cost.cycles(Pipeline(512, n, n), many, compute=2048) for n in (1, 2))
    assert overlap_gain(Draw()).answer == pytest.approx(serial / double, rel=0.01)


@pytest.mark.parametrize(
    ("name", "slots"),
    [("serial", (1, 1)), ("input_buffers", (2, 1)), ("both_buffers", (2, 2)), ("slots", (4, 4))],
)
def test_the_model_has_the_same_schedule_as_the_real_kernel(name, slots):
    exercise = LAB.exercise(name)
    case = checking.cases_of(exercise, 0)[-1]
    (trace,) = checking.run_cases(LAB, exercise, LAB.solution(exercise), [case]).observed
    rows = case.inputs["rows"]
    modelled = cost.steps_of(Pipeline(256, *slots), 256 * len(case.inputs["x"]) // rows)
    assert list(pictures.steps_in(trace, rows * 512, 256, 90)) == list(modelled)
