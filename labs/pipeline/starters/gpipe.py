def schedule(rank: int, stages: int, microbatches: int) -> list[tuple]:
    """What this rank does, in order: ("F", i) is microbatch i's forward pass, and ("B", i) its
    backward pass.
    """
    actions = []
    for i in range(microbatches):
        actions += [("F", i), ("B", i)]  # TODO: this waits for i to go all the way there and back.
    return actions
