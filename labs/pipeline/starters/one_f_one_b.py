def schedule(rank: int, stages: int, microbatches: int) -> list[tuple]:
    """As fast as GPipe, while holding as few microbatches as it can."""
    # TODO: start with just enough forward passes, and then take turns (about 6 lines).
    actions = [("F", i) for i in range(microbatches)]
    actions += [("B", i) for i in range(microbatches)]
    return actions
