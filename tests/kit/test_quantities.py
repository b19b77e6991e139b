import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labs.kit.errors import UsageError
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, TIME, echo, read, show

UNITS = [BYTES, COUNT, RATIO, SHARE, TIME]
FASTER = "How many times as fast is it?"
PIECES = [*"0129.,()/*^-+%x=e  ", " half ", " of ", " per ", "MiB", " s", " slower", "ceil(", "²"]
seeded = settings(derandomize=True, database=None, max_examples=200)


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
        (
            TIME,
            144e-6,
            [
                "144 µs",
                "144 μs",
                "144us",
                "0.144 ms",
                "144 microseconds",
                "144 micro seconds",
                "1.44e-4 s",
            ],
        ),
        (COUNT, 34560, ["34560", "34,560", "34 560", "34.56k", "34560 elements", np.int64(34560)]),
        (COUNT, 6e6, ["2*200*300*50", "2 x 200 x 300 x 50", "2·200·300·50", "6M", "six million"]),
        (COUNT, 2**20, ["2^20", "2**20", "2²⁰", "1024 squared", "2(2^19)", "4^10 = 1,048,576"]),
        (COUNT, 1.5e9, ["1.5 billion", "1.5B parameters", "one and a half billion", "12B/8"]),
        (
            COUNT,
            24,
            ["twenty-four", "ceil(100 MiB / 4.2 MiB)", "49 // 2", "head 24", "24-way", "24 FLOP/B"],
        ),
        (COUNT, 512, ["2^3^2", "-2^2 + 516", "1024 / 4 * 2", "520 - 4 - 4", "512 times"]),
        (BYTES, 12e6, ["about 12 megabytes", "12M bytes", "half of 24 MB", "4 us * 3 TB/s"]),
        (BYTES, 12 * 2**20, ["3 × 4 MiB", "12 MiB per rank", "8 + 4 MiB", "3/256 GiB", "3*2^22"]),
        (BYTES, 4096, ["2 bytes per element * 2,048 elements", "16 bits x 2048", "2 * 2048"]),
        (TIME, 1154e-6, ["1,154 us", "900 + 250 + 4 µs", "1 ms + 154 us", "at least 1.154 msec"]),
        (TIME, 2e-3, ["6 GB / 3 TB/s", "6e9 bytes / (3 TB per second)", "two milliseconds"]),
        (SHARE, 0.125, ["1/8", "⅛", "an eighth", "1 out of 8", "1 - 87.5%", "100 * 1/8 %"]),
        (SHARE, 0.75, ["three quarters", "75% of the lanes", "exp(ln(3)) / 4", "3 / (3 + e^0)"]),
        (RATIO, 1.5, ["3:2", "x1.5", "1.5-fold", "a factor of 1.5", "one and a half times"]),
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
        ("12 Mb", BYTES, "bits or bytes"),
        ("12 megabits", BYTES, "bits or bytes"),
        ("1200 megs", BYTES, "Add the unit"),
        ("80", SHARE, "Did you mean 80%?"),
        ("1,2,3", COUNT, "keep commas for thousands"),
        ("1,979x", RATIO, "a decimal point?"),
        ("12 MiB", TIME, "make it a size"),
        ("3 MiB", COUNT, "make it a size"),
        ("3 MiB/s", BYTES, "a bandwidth"),
        ("3 MiB per second", BYTES, "a bandwidth"),
        ("3 ms + 2 KiB", TIME, "different kinds"),
        ("40%", COUNT, "a percentage"),
        ("50% faster", RATIO, "the change, or the whole"),
        ("10-12", COUNT, "not a range"),
        ("10 to 12", COUNT, "two numbers"),
        ("12 or 13 MiB", BYTES, "two numbers"),
        ("12 13", COUNT, "two numbers"),
        ("n = 54, m = 3", COUNT, "two numbers"),
        ("1½", RATIO, "two numbers"),
        ("less than 12", COUNT, "no one value"),
        ("not 12", COUNT, "no one value"),
        ("42 milion", COUNT, "meant to be 'million'?"),
        ("3 + n - 1", COUNT, "where a number should be"),
        ("n + 2", COUNT, "where a number should be"),
        ("12 megga bytes", BYTES, "right after its number"),
        ("2n", COUNT, "not a unit"),
        ("12万", COUNT, "'万'"),
        ("(2 + 3", COUNT, "brackets"),
        ("(" * 99 + "1" + ")" * 98, COUNT, "brackets"),
        ("open(1)", COUNT, "no function"),
        ("__import__('os')", COUNT, "Cannot read"),
        ("1/0", SHARE, "divides by zero"),
        ("9^9^9", COUNT, "too large"),
        ("9**9**9**9", COUNT, "too large"),
        ("1 / (1e200 * 1e200)", COUNT, "too large"),
        ("(-8)^0.5", COUNT, "no real value"),
        ("1+" * 200 + "1", COUNT, "characters long"),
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


def expressions():
    """Pairs of a text and its value, bracketed in full."""
    numbers = st.integers(1, 5000).flatmap(
        lambda n: st.sampled_from([(str(n), n), (f"{n:,}", n), (f"{n / 8}", n / 8)])
    )
    signs = {"+": operator.add, "/": operator.truediv, "÷": operator.truediv}
    signs |= dict.fromkeys(["*", "×", "x", " times "], operator.mul)

    def joined(a, sign, gap, b):
        return f"({a[0]}{gap}{sign}{gap}{b[0]})", signs[sign](a[1], b[1])

    def join(parts):
        return st.builds(
            joined, parts, st.sampled_from(list(signs)), st.sampled_from(["", " "]), parts
        )

    return st.recursive(numbers, join, max_leaves=6)


@seeded
@given(
    expressions(),
    st.sampled_from(["", "about ", "~", "I think it is ", "≈ "]),
    st.sampled_from([("MiB", 2**20), (" kilobytes", 1e3), (" B", 1), (" million bytes", 1e6)]),
    st.sampled_from(["", ".", " per rank", " in fp16", " (on one H100)", "/token"]),
)
def test_arithmetic_has_its_value_whatever_words_stand_round_it(sum_, before, unit, after):
    text, value = sum_
    assert read(f"{before}{text}{unit[0]}{after}", BYTES) == pytest.approx(value * unit[1])


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(UNITS))
def test_any_run_of_known_words_is_a_number_or_a_clear_error(text, unit):
    try:
        assert 0 <= read(text, unit, FASTER) < 1e300
    except UsageError as error:
        assert str(error).endswith((".", "?"))


@pytest.mark.parametrize(
    ("typed", "as_fast", "as_long"),
    [
        ("2x", 2, 2),
        ("2x slower", 0.5, 2),
        ("about twice as fast", 2, 0.5),
        ("2x less time", 2, 0.5),
        ("half as fast", 0.5, 2),
        ("it takes half the time", 2, 0.5),
        ("a 4x speed-up", 4, 0.25),
        ("four times longer", 0.25, 4),
        ("80% as fast", 0.8, 1.25),
        ("no faster", 1, 1),
    ],
)
def test_a_ratio_is_turned_the_way_that_the_question_asks(typed, as_fast, as_long):
    assert read(typed, RATIO, FASTER) == as_fast
    assert read(typed, RATIO, "How many times longer does it take?") == as_long


@pytest.mark.parametrize("typed", ["the plain loop is 2x slower", "0.5x slower", "2x less"])
def test_a_ratio_that_could_go_either_way_is_asked_back(typed):
    with pytest.raises(UsageError, match="Say how many times as fast"):
        read(typed, RATIO, FASTER)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("14 GB", "14 GB (13 GiB)"),
        ("2kB", "2 kB (1.95 KiB)"),
        ("14 GiB", "14 GiB"),
        ("2 * 7 gigabytes each", "14 GB (13 GiB)"),
    ],
)
def test_a_size_is_echoed_in_the_unit_that_was_typed(typed, said):
    assert echo(typed, read(typed, BYTES), BYTES) == said
