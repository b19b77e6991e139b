"""The simulated situations that each benchmark is tried in. Durations are random."""

from numpy.random import Generator

from labs.kit.exercise import Case
from labs.timing.judges import TOO_CLOSE

MIB = 2**20


def _between(rng: Generator, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 1)


def synchronize(rng: Generator) -> list[Case]:
    situations = {
        "an idle GPU": (0.0, "main"),
        "a function that uses a second stream": (0.0, "side"),
        "a GPU with earlier work queued": (_between(rng, 90, 130), "main"),
    }
    return [
        Case(label, {"kernel_us": _between(rng, 60, 110), "backlog_us": backlog, "stream": stream})
        for label, (backlog, stream) in situations.items()
    ]


def warm_up(rng: Generator) -> list[Case]:
    cases = []
    for repeats in (9, 31):
        kernel_us = _between(rng, 150, 400) * rng.uniform(0.95, 1.05, 200)
        stall_us = [_between(rng, 900, 3000) if call % 7 == 6 else 0.0 for call in range(200)]
        stall_us[:3] = _between(rng, 3e5, 5e5), _between(rng, 8e3, 9e3), _between(rng, 4e3, 5e3)
        inputs = {"kernel_us": kernel_us.tolist(), "stall_us": stall_us, "repeats": repeats}
        cases.append(Case(f"{repeats} samples", inputs))
    return cases


def _warm_and_cold(rng: Generator) -> dict[str, float]:
    return {"warm_us": _between(rng, 5, 8), "cold_us": _between(rng, 22, 30)}


def fresh_inputs(rng: Generator) -> list[Case]:
    return [
        Case(
            f"inputs of {size} MiB and a cache of {cache} MiB",
            {"nbytes": size * MIB, "cache_bytes": cache * MIB, "repeats": repeats}
            | _warm_and_cold(rng),
        )
        for size, cache, repeats in ((3, 4, 12), (3, 40, 60), (16, 50, 20))
    ]


def device_clock(rng: Generator) -> list[Case]:
    """Each call is a little slower than the last, so that no sample can stand in for another."""
    return [
        Case(f"{count} samples", _warm_and_cold(rng) | {"repeats": count, "creep_us": 0.1})
        for count in (3, 20)
    ]


def loop_difference(rng: Generator) -> list[Case]:
    return [
        Case("a kernel shorter than its launch", {"kernel_us": _between(rng, 1.5, 2.8)}),
        Case("a kernel longer than its launch", {"kernel_us": _between(rng, 8, 11)}),
    ]


def alternate(rng: Generator) -> list[Case]:
    return [
        Case(
            f"{rounds} rounds on a GPU that slows by 2% each time",
            {
                "a_us": _between(rng, 130, 160),
                "b_us": _between(rng, 90, 110),
                "heating": 0.02,
                "rounds": rounds,
            },
        )
        for rounds in (4, 10)
    ]


def verdict(rng: Generator) -> list[Case]:
    def case(label: str, truth: str, why: str, *groups: tuple[int, float, float]) -> Case:
        ratios = [x for count, low, high in groups for x in rng.uniform(low, high, count).tolist()]
        return Case(label, {"ratios": rng.permutation(ratios).tolist()}, expected=(truth, why))

    clear = "Every round agrees, and there are enough of them."
    noise = "Equal kernels often split like that. The interval contains 1."
    luck = "Equal kernels do that one time in four. Too few rounds give no interval at all."
    steady = "The gain is small but steady, and a fixed threshold cannot see that."
    stray = "A few interrupted rounds decide a mean or a full range. Drop the ends."
    edge = (
        "This one is on the edge. Drop exactly `ends_to_drop` from each end. With one dropped, the "
        "ends of a sorted list are at [1] and [-2]."
    )
    return [
        case("B far ahead", "B is faster", clear, (8, 1.4, 1.6)),
        case("A far ahead", "A is faster", clear, (8, 0.6, 0.7)),
        case("three rounds", TOO_CLOSE, luck, (3, 1.05, 1.2)),
        case("noise that leans to B", TOO_CLOSE, noise, (12, 1.06, 1.2), (8, 0.8, 0.95)),
        case("noise that leans to A", TOO_CLOSE, noise, (8, 1.05, 1.2), (12, 0.8, 0.94)),
        case("a gain of 0.5%", "B is faster", steady, (20, 1.003, 1.007)),
        case("B ahead, with interruptions", "B is faster", stray, (17, 1.04, 1.08), (3, 0.2, 0.4)),
        case("A ahead, with interruptions", "A is faster", stray, (17, 0.9, 0.96), (3, 2.0, 4.0)),
        case("six wins in six for A", "A is faster", edge, (6, 0.9, 0.97)),
        case("eight wins in nine for B", "B is faster", edge, (8, 1.03, 1.1), (1, 0.9, 0.97)),
        case("eight wins in nine for A", "A is faster", edge, (1, 1.03, 1.1), (8, 0.9, 0.97)),
        case("seven wins in nine for B", TOO_CLOSE, edge, (7, 1.03, 1.1), (2, 0.9, 0.97)),
        case("seven wins in nine for A", TOO_CLOSE, edge, (2, 1.03, 1.1), (7, 0.9, 0.97)),
    ]
