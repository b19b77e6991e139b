import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labs.kit.errors import UsageError
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, TIME, echo, read, show
from labs.kit.questions import Derivable, agrees, mark_derivable

UNITS = [BYTES, COUNT, RATIO, SHARE, TIME]
seeded = settings(derandomize=True, database=None, max_examples=300)


@pytest.mark.parametrize(
    ("unit", "value", "spellings"),
    [
        (BYTES, 12 * 2**20, ["12 MiB", "12MiB", "12 mib", " 12\u00a0MiB ", "12,582,912", 12582912]),
        (BYTES, 12 * 2**20, ["12 582 912 bytes", "12.582.912", "12_582_912 B", "12288 KiB"]),
        (BYTES, 1.26e7, ["1.26e7", "1.26 x 10^7", "1.26×10⁷", "12.6 MB", "12,6 MB", "~12.6mb"]),
        (BYTES, 1024, ["1,024", "1 KiB", "1,024 bytes"]),
        (
            SHARE,
            0.8,
            [
                "80%",
                "80 %",
                "0.8",
                ".8",
                "0,8",
                "4/5",
                "4 / 5",
                "4 in 5",
                0.8,
                "80 percent",
                "\uff18\uff10\uff05",
            ],
        ),
        (RATIO, 2, ["2x", "2×", "2 X", "2 times", "2", "200%", 2, np.float32(2), "2x faster"]),
        (TIME, 144e-6, ["144 µs", "144 μs", "144us", "0.144 ms", "144 microseconds", "1.44e-4 s"]),
        (COUNT, 34560, ["34560", "34,560", "34 560", "34.56k", "34560 elements", np.int64(34560)]),
    ],
)
def test_numbers_are_read_as_people_type_them(unit, value, spellings):
    assert [read(typed, unit) for typed in spellings] == pytest.approx([value] * len(spellings))


@pytest.mark.parametrize(
    ("typed", "unit", "reply"),
    [
        ("144", TIME, "144 s, 144 ms or 144 µs?"),
        ("12", BYTES, "12 B, 12 KiB or 12 MiB?"),
        ("12M", BYTES, "in MB or in MiB?"),
        ("12 Mb", BYTES, "in MB or in MiB?"),
        ("80", SHARE, "Did you mean 80%?"),
        ("4,198 µs", TIME, "4198 or 4.198?"),
        ("1,500 MiB", BYTES, "1500 or 1.500?"),
        ("12 MiB", TIME, "Cannot read"),
        ("3 MiB", COUNT, "Cannot read"),
        ("3 dozen", COUNT, "Cannot read"),
        ("50% faster", RATIO, "Cannot read"),
        ("10-12", COUNT, "Cannot read"),
        ("1/0", SHARE, "Cannot read"),
        ("-3", COUNT, "not negative"),
        ("1e999", COUNT, "finite"),
        (float("nan"), COUNT, "Cannot read"),
        (True, COUNT, "Cannot read"),
        ([3], COUNT, "Cannot read"),
    ],
)
def test_an_unclear_number_gets_a_question_back(typed, unit, reply):
    with pytest.raises(UsageError) as error:
        read(typed, unit)
    assert reply in str(error.value)


@seeded
@given(st.text("0123456789.,/ -e^x%kMiBµs", max_size=10), st.sampled_from(UNITS))
def test_any_text_is_a_number_or_a_clear_error(text, unit):
    try:
        assert read(text, unit) >= 0
    except UsageError as error:
        assert str(error).endswith((".", "?"))


@seeded
@given(st.floats(1e-7, 1e11), st.sampled_from([BYTES, RATIO, SHARE, TIME]))
def test_what_we_show_can_be_typed_back(value, unit):
    assert read(show(value, unit), unit) == pytest.approx(value, rel=0.006)


def test_three_figures_are_enough_but_a_count_off_by_one_is_wrong():
    assert agrees(1.26e7, 12 * 2**20, BYTES) and agrees(34600, 34560, COUNT)
    assert not agrees(34561, 34560, COUNT) and not agrees(2049, 2048, COUNT)


def test_megabytes_for_mebibytes_is_named_and_the_answer_can_be_withheld():
    question = Derivable("How much?", BYTES, 12 * 2**20, working="It is 12 MiB.")
    earned, text = mark_derivable(question, 12e6, reveal=False)
    assert not earned and "MB and MiB" in text and "It is" not in text
    assert "It is 12 MiB." in mark_derivable(question, 12e6, reveal=True)[1]


def test_a_count_may_be_rounded_to_any_number_of_figures_from_three():
    question = Derivable("How many?", COUNT, 41_943_040, working="")
    typed = {41.9e6: True, 41.94e6: True, 41_943_040: True, 42e6: False, 41_943_041: False}
    assert {value: mark_derivable(question, value, reveal=False)[0] for value in typed} == typed


@pytest.mark.parametrize(
    ("typed", "said"),
    [("14 GB", "14 GB (13 GiB)"), ("2kB", "2 kB (1.95 KiB)"), ("14 GiB", "14 GiB")],
)
def test_a_size_is_echoed_in_the_unit_that_was_typed(typed, said):
    assert echo(typed, read(typed, BYTES), BYTES) == said
