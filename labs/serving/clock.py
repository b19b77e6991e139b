"""The modelled clock: a step's time, from its tokens and the keys that it reads."""

from dataclasses import asdict, dataclass

from labs.kit.errors import require_amounts


@dataclass(frozen=True)
class Clock:
    """Everything is in seconds."""

    weights: float  # to read all the weights once
    token: float  # to multiply one token by them
    key: float  # to read one token's keys and values, in every layer
    fixed: float = 0.0  # what any step costs besides, such as launches and the scheduler

    def __post_init__(self) -> None:
        require_amounts(**asdict(self))
        require_amounts(zero=False, weights=self.weights)

    def step_seconds(self, tokens: int, keys: int) -> float:
        """`keys` counts each request's whole cache, with the tokens that this step adds to it."""
        linear_layers = max(self.weights, tokens * self.token)
        attention = keys * self.key
        return self.fixed + linear_layers + attention


# Llama 3 8B in 16 bits, by an H100's datasheet, and rounded for working by hand.
LLAMA_ON_H100 = Clock(weights=4.8e-3, token=16e-6, key=40e-9)
