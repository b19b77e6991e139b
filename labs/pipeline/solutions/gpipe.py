def schedule(rank: int, stages: int, microbatches: int) -> list[tuple]:
    """What this rank does, in order: ("F", i) is microbatch i's forward pass, and ("B", i) its
    backward pass.
    """
    forwards = [("F", i) for i in range(microbatches)]
    backwards = [("B", i) for i in range(microbatches)]
    return forwards + backwards
