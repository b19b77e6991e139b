"""For an exercise's `explain`: what to tell a learner whose code met a well-known error."""

from collections.abc import Mapping

from labs.kit.child.outcome import Failure


def advice_for(message: str, known: Mapping[str, str]) -> str | None:
    """`known` maps part of an error's message to advice. The first that is found wins."""
    for part, advice in known.items():
        if part in message:
            return advice
    return None


def with_advice(failure: Failure, known: Mapping[str, str]) -> str | None:
    """The failure's own message and then the advice for it, or None if there is no advice."""
    advice = advice_for(failure.message, known)
    return f"{failure.message} {advice}" if advice else None
