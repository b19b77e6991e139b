from itertools import combinations, pairwise


def cut(times: list[int], stages: int) -> list[list[int]]:
    """Cut the layers' times into `stages` runs, of which the slowest is as quick as it can be."""
    options = []
    for places in combinations(range(1, len(times)), stages - 1):
        edges = [0, *places, len(times)]
        options.append([times[start:stop] for start, stop in pairwise(edges)])
    return min(options, key=lambda runs: max(map(sum, runs)))
