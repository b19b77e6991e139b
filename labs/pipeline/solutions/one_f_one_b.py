def schedule(rank: int, stages: int, microbatches: int) -> list[tuple]:
    """As fast as GPipe, while holding as few microbatches as it can."""
    ahead = min(stages - 1 - rank, microbatches)
    actions = [("F", i) for i in range(ahead)]
    for i in range(microbatches):
        if i + ahead < microbatches:
            actions.append(("F", i + ahead))
        actions.append(("B", i))
    return actions
