"""What the serving chapter says its measurements show."""

from dataclasses import astuple

import pytest

from labs import quantization
from labs.kit.measure.records import shipped
from labs.quantization.figures.charts import speed_ups
from labs.serving import LAB
from labs.serving.clock import Clock
from labs.serving.figures import charts, facts, modelled

TOKEN, REQUESTS, LOAD = (shipped(LAB.folder, part) for part in ("token", "requests", "load"))
TIMES = {each.name: each.median for each in TOKEN.select("token")}


@pytest.mark.claim("with the sizes of Llama 3.2 1B in bf16", "Now 256 requests of mixed lengths")
def test_every_record_is_of_that_model_on_one_kind_of_gpu():
    for record in TOKEN, REQUESTS, LOAD:
        assert record.extras["model"] == "Llama 3.2 1B's sizes"
        assert (record.extras["dtype"], record.device) == ("bfloat16", TOKEN.device)
    assert {each.settings["requests"] for each in REQUESTS.series} == {256}


@pytest.mark.claim("so it is {{token_speedup}} times as fast as that")
def test_a_token_is_well_ahead_of_the_compiled_peers_and_behind_one_read():
    assert TIMES["one read"] < TIMES["ours"] < TIMES["static cache"] / 1.8
    assert TIMES["generate"] > 2 * TIMES["static cache"]


@pytest.mark.claim("The GEMMs, which do the reading", "A step for 256 users takes only")
def test_gemms_fill_one_users_step_and_the_rest_grows_with_the_batch():
    parts = charts.step_parts(TOKEN)
    alone, crowd = parts[1], parts[256]
    assert TIMES["one read"] < alone["GEMMs"] < crowd["GEMMs"] < 1.6 * alone["GEMMs"]
    assert alone["GEMMs"] > sum(alone.values()) / 2
    assert sum(crowd.values()) < 5 * sum(alone.values())
    assert all(crowd[kind] > 3 * alone[kind] > 0 for kind in ("attention", charts.IDLE))


@pytest.mark.claim("times as fast as the best of them")
def test_the_engine_is_twice_as_fast_as_any_peer_on_the_same_work():
    rates = charts.tokens_a_second(REQUESTS)
    assert rates.pop("ours") > 2 * max(rates.values())
    assert len({each.settings["new_tokens"] for each in REQUESTS.series}) == 1


@pytest.mark.claim(
    "at five rates", "The upper curve has a **knee**", "The lower curve rises far less"
)
def test_overload_lengthens_the_wait_and_hardly_the_gap():
    lightest, _, middle, _, heaviest = modelled.measured(LOAD)
    assert middle.p99_first_token < 4 * lightest.p99_first_token
    assert heaviest.p99_first_token > 4 * middle.p99_first_token
    assert heaviest.p99_gap < 2 * lightest.p99_gap


@pytest.mark.claim("no step has more than 512 tokens", "The simulation has the same shape")
def test_the_simulation_has_the_knee_too():
    assert LOAD.extras["server"]["max_batch_tokens"] == 512
    lightest, _, middle, _, heaviest = modelled.predicted(LOAD)
    assert middle.p99_first_token < 4 * lightest.p99_first_token
    assert heaviest.p99_first_token > 4 * middle.p99_first_token


@pytest.mark.claim("the fitted clock is not the hardware's", "almost no flat part")
def test_the_fit_charges_a_key_more_than_its_reading():
    read = TIMES["one read"] * facts.KEY_BYTES / TOKEN.extras["weight_bytes"]
    clock = modelled.fitted_clock(LOAD)
    assert clock.key > 1.5 * read and clock.weights < 32 * clock.token


@pytest.mark.claim("Trust it least in overload")
def test_a_slight_error_in_the_clock_makes_a_large_one_in_a_queue():
    slower = Clock(*(1.05 * each for each in astuple(modelled.fitted_clock(LOAD))))
    pairs = zip(modelled.predicted(LOAD, slower), modelled.predicted(LOAD), strict=True)
    lightest, *_, heaviest = (slow.p99_first_token / fit.p99_first_token for slow, fit in pairs)
    assert lightest < 1.15 < heaviest


@pytest.mark.claim("gain less than", "With 256 users, the step takes")
def test_int4_speeds_up_one_user_and_slows_a_crowd():
    assert facts.int4_floor(TOKEN) < TIMES["int4"] < TIMES["ours"] / 1.2
    plain, int4 = charts.step_parts(TOKEN), charts.step_parts(TOKEN, "int4")
    share = facts.int4_bytes(TOKEN) / TOKEN.extras["weight_bytes"]
    assert share < int4[1]["GEMMs"] / plain[1]["GEMMs"] < 1
    for kind in ("attention", "other kernels"):
        assert int4[1][kind] == pytest.approx(plain[1][kind], rel=0.1)
    assert int4[256]["GEMMs"] > 1.2 * plain[256]["GEMMs"]
    assert sum(int4[256].values()) > 1.05 * sum(plain[256].values())


@pytest.mark.claim("three times as fast on one large matrix")
def test_the_int4_kernel_alone_gains_far_more():
    assert 3 < speed_ups(shipped(quantization.LAB.folder, "speed"), "int4")[1] < 3.5
