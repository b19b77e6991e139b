"""What the chapter says its measurements show. After a new record, reword what fails."""

from statistics import correlation

import pytest

from labs.double_buffering import LAB
from labs.double_buffering.figures.charts import gigabytes_per_second
from labs.double_buffering.figures.facts import serial_turns
from labs.kit.measure.records import shipped
from labs.roofline import LAB as ROOFLINE
from labs.roofline.readings import ceilings

RECORD, FIVE_WAYS = (shipped(LAB.folder, part) for part in ("pipelines", "five_ways"))


def seconds(experiment, **settings):
    return RECORD.one(experiment, **settings).median


def pallas_gain(method, nbytes):
    xla, pallas = FIVE_WAYS.select("five_ways", method=method, bytes=nbytes)
    return xla.median / pallas.median


@pytest.mark.claim("Ours ran on an {{gpu}}, with 1 GiB")
def test_the_run_is_the_one_that_the_chapter_describes():
    assert RECORD.label == "H100"
    assert RECORD.one("slots", slots=1).settings["tile_bytes"] == 16 * 1024
    assert {each.settings["bytes"] for each in RECORD.series} == {2**30}


@pytest.mark.claim("Those lie on a straight line")
def test_a_serial_turn_is_a_straight_line_in_the_tiles_size():
    turns = serial_turns(RECORD)
    assert correlation(list(turns), list(turns.values())) > 0.999


@pytest.mark.claim("that curve should level off at tiles of 16 KiB, and it does")
def test_two_slots_level_off_at_16_kib_and_the_serial_loop_catches_up():
    serial, double = ([each.median for each in RECORD.select("tiles", slots=n)] for n in (1, 2))
    assert min(double) == seconds("tiles", slots=2, tile_bytes=16 * 1024)
    assert serial[-1] == pytest.approx(double[-1], rel=0.03)


@pytest.mark.claim("A third adds nothing", "it does as well as two slots")
def test_the_second_slot_pays_and_so_does_a_second_block():
    double = seconds("slots", slots=2)
    assert seconds("slots", slots=1) > 1.25 * double
    assert seconds("slots", slots=3) > 0.99 * double
    assert seconds("blocks", blocks_per_sm=2) == pytest.approx(double, rel=0.02)


@pytest.mark.claim("the fastest kernel that we found", "both are at the ceiling that a copy sets")
def test_scale_shift_is_our_fastest_and_level_with_xla_and_a_copy():
    ours = RECORD.one("chosen", name="scale_shift")
    assert ours.median == min(each.median for each in RECORD.series if each.name != "XLA")
    assert seconds("chosen", name="XLA") / ours.median > 0.99
    assert 1e9 * gigabytes_per_second(ours) > ceilings(shipped(ROOFLINE.folder, "torch")).bandwidth


@pytest.mark.claim("Nine tenths of each is the host's own time", "the lead is gone")
def test_the_host_clock_shows_a_lead_that_is_not_there():
    assert pallas_gain("host clock", 2**24) > 1.1
    assert pallas_gain("alternating", 2**24) < 1.02
    for nbytes in (2**24, 2**30):
        assert pallas_gain("device clock", nbytes) == pytest.approx(1, abs=0.03)
    for name in ("XLA", "Pallas"):
        host, device = (
            FIVE_WAYS.one("five_ways", name=name, method=method, bytes=2**24).median
            for method in ("host clock", "device clock")
        )
        assert device / host == pytest.approx(0.1, abs=0.03)


@pytest.mark.claim("At 1 GiB the host clock adds still more, and far more than a launch")
def test_at_1_gib_the_host_adds_far_more_than_a_launch_to_both():
    for name in ("XLA", "Pallas"):
        host, device, loop, launch = (
            FIVE_WAYS.one("five_ways", name=name, method=method, bytes=nbytes).median
            for method, nbytes in (
                ("host clock", 2**30),
                ("device clock", 2**30),
                ("loop difference", 2**30),
                ("host clock", 2**24),
            )
        )
        assert host - device > 3 * launch
        assert loop == pytest.approx(device, rel=0.02)
