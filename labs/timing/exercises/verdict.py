"""Name a winner only if the interval for the median ratio leaves out 1."""

from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw
from labs.timing.figures import pictures
from labs.timing.observed import Verdict

TOO_CLOSE = "too close to call"
FEWEST_ROUNDS = 6  # that give a 95% interval


def clean_sweep(draw: Draw) -> Derivable:
    rounds = draw(6, 4, 5, 7, 8)
    chance = 2 / 2**rounds
    return Derivable(
        f"A and B are equally fast, so each round is a coin toss. What is the chance that one of "
        f"them, whichever it is, wins all of {rounds} rounds?",
        SHARE,
        chance,
        f"A wins them all with chance 1/{2**rounds}, and so does B: 2/{2**rounds} = "
        f"{show(chance, SHARE)}.",
        mistakes=[(chance / 2, "That is the chance for A alone. A sweep by B would fool you too.")],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, truth: str, why: str, *groups: tuple[int, float, float]) -> Case:
        """Each group is a number of rounds, and the range of their ratios."""
        ratios = []
        for count, low, high in groups:
            ratios += rng.uniform(low, high, count).tolist()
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
    tie = "The interval ends at exactly 1, so it includes 1. A winner needs it to leave 1 out."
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
        case("five wins for B, and a tie", TOO_CLOSE, tie, (5, 1.03, 1.1), (1, 1, 1)),
        case("five wins for A, and a tie", TOO_CLOSE, tie, (5, 0.9, 0.97), (1, 1, 1)),
    ]


def judge(case: Case, returned: Verdict) -> None:
    ratios = case.inputs["ratios"]
    said = returned["verdict"].strip()
    truth, why = case.expected
    allowed = {text.lower(): text for text in ("A is faster", "B is faster", TOO_CLOSE)}
    if said.lower() not in allowed:
        raise Mistake(f"You return {said!r:.40}. Return one of {list(allowed.values())}.")
    if said.lower() == truth.lower():
        return
    if TOO_CLOSE not in (said.lower(), truth):
        why = "A ratio is A's time over B's, so above 1 it is A that took longer."
    wins = f"B won {sum(ratio > 1 for ratio in ratios)} of {len(ratios)} rounds"
    raise Mistake(f'You say "{said}", and the verdict is "{truth}": {wins}. {why}')


def explain(case: Case, failure: Failure) -> str | None:
    """The crash of an answer that takes `None` for a number."""
    if failure.kind != "TypeError" or "NoneType" not in failure.message:
        return None
    if len(case.inputs["ratios"]) >= FEWEST_ROUNDS:
        return None
    return (
        "With so few rounds there is no interval, and `ends_to_drop` returns `None`. Test for that "
        f'before you use it: the verdict is then "{TOO_CLOSE}".'
    )


def counts(case: Case, returned: Verdict) -> dict[str, str]:
    ratios = case.inputs["ratios"]
    return {
        "rounds": str(len(ratios)),
        "won by A": str(sum(ratio < 1 for ratio in ratios)),
        "verdict": f'"{returned["verdict"]}"',
    }


EXERCISE = Exercise(
    name="verdict",
    position=7,
    title="Know when it is too close to call",
    question=clean_sweep,
    cases=cases,
    harness=Call("verdict"),
    judge=judge,
    explain=explain,
    counts=counts,
    picture=pictures.sorted_ratios,
    hints=(
        "The median alone always names a winner. Ask instead whether 1 is a believable value "
        "for it.",
        "Sort the ratios and drop `ends_to_drop(len(ratios))` from each end. What remains is "
        "the interval. `None` means that there is no interval.",
        "`low, high = ordered[drop], ordered[-1 - drop]`. B is faster if `low > 1`, and A if "
        "`high < 1`.",
    ),
    example=WrongAnswer(
        "This answer drops nothing, so it wants every round to agree.",
        "ordered[drop], ordered[-1 - drop]",
        "ordered[0], ordered[-1]",
    ),
)
