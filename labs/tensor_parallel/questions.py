"""The tensor-parallel lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, RATIO, show
from labs.kit.questions import Derivable, Draw, Empirical
from labs.ring_allreduce import ring_cost
from labs.tensor_parallel import costs


def weights_on_a_rank(draw: Draw) -> Derivable:
    width, ranks = draw(4096, 2048, 8192), draw(8, 4, 2)
    size = 2 * width * 4 * width * 2 // ranks
    return Derivable(
        f"An MLP has a width of {width:,} and {4 * width:,} hidden units. It is split over {ranks} "
        "ranks, in 16 bits. How much memory do its weights take on one rank?",
        BYTES,
        size,
        f"A rank has {4 * width // ranks:,} hidden units, each with a column and a row of "
        f"{width:,} numbers: {4 * width // ranks:,} × 2 × {width:,} × 2 bytes = "
        f"{show(size, BYTES)}.",
        mistakes=[
            (size / 2, "That is one of the two matrices."),
            (size * ranks, "That is all ranks."),
        ],
    )


def changed_output(draw: Draw) -> Derivable:
    top, bottom = draw(7, 8, 9, 2), draw(6, 3, 4, 8)
    w1, w2 = costs.worked_weights()
    w1[0][1], w1[1][1] = top, bottom
    unit = top + 2 * bottom
    answer = costs.all_reduced(costs.partial_sums(costs.X, w1, w2, 2))[0][0]
    return Derivable(
        f"In the worked case, the second column of W1 changes from (5, 6) to ({top}, {bottom}). "
        "What does the first entry of y become?",
        COUNT,
        answer,
        f"Only rank 1 notices. Its hidden unit becomes 1 × {top} + 2 × {bottom} = {unit}, and its "
        f"partial sum [{3 * unit}, {4 * unit}]. Rank 0 still has [11, 22], so y = "
        f"[{answer:g}, {22 + 4 * unit}]. One column has changed every entry.",
        mistakes=[(3 * unit, "That is rank 1's partial sum. Add rank 0's.")],
    )


def with_a_bias(draw: Draw) -> Derivable:
    ranks, bias = draw(4, 8, 3, 6), draw(5, 2, 3, 7)
    return Derivable(
        f"An entry of y should be 100, of which {bias} comes from the output's bias. Each of "
        f"{ranks} ranks adds the bias to its partial sum, before the all-reduce. What comes out?",
        COUNT,
        100 + (ranks - 1) * bias,
        f"The products come to {100 - bias}, and the bias is added {ranks} times: {100 - bias} + "
        f"{ranks} × {bias} = {100 + (ranks - 1) * bias}.",
        mistakes=[
            (100, "The all-reduce adds up everything that it is given."),
            (100 + ranks * bias, "The 100 already has the bias in it once."),
        ],
    )


def bytes_all_reduced(draw: Draw) -> Derivable:
    tokens, (width, hidden) = draw(2048, 1024, 4096, 8192), draw((4096, 14336), (8192, 28672))
    size = 2 * tokens * width
    return Derivable(
        f"A gated MLP has a width of {width:,} and {hidden:,} hidden units. For {tokens:,} tokens "
        "in 16 bits, how large is the array that 8 ranks all-reduce in its forward pass?",
        BYTES,
        size,
        f"It is the output: {tokens:,} × {width:,} × 2 bytes = {show(size, BYTES)}. Neither the "
        "hidden units nor the ranks come into it.",
        mistakes=[
            (size / 8, "A partial sum is as large as the whole output."),
            (2 * tokens * hidden, "The hidden units never leave their rank."),
            (size * 1.75, "That is what a rank sends. The question asks for the array."),
        ],
    )


def cache_on_a_rank(draw: Draw) -> Derivable:
    whole, (kv_heads, ranks) = draw(40, 24, 48, 64), draw((8, 16), (4, 8), (4, 16), (2, 8))
    return Derivable(
        f"A model has 64 query heads and {kv_heads} key/value heads, and its KV cache takes "
        f"{whole} GiB. It is split by heads over {ranks} ranks. How much cache is on each?",
        BYTES,
        whole / kv_heads * 2**30,
        f"A rank cannot have less than one key/value head, so it has {whole} / {kv_heads} = "
        f"{whole / kv_heads:g} GiB. Each head is kept {ranks // kv_heads} times over.",
        mistakes=[(whole / ranks * 2**30, "That would give each rank part of a head.")],
    )


def speed_up_at(record: Record, hidden: int) -> float | None:
    found = [record.select("mlp", name=name, hidden=hidden) for name in ("unsplit", "split")]
    return found[0][0].median / found[1][0].median if all(found) else None


def speed_up(draw: Draw) -> Empirical:
    compute = 3 * 4 * 256 * 1024 * 4096 / 100e9
    talk = 2 * ring_cost(256 * 1024 * 4, 8, latency_us=100, bandwidth_gbs=1).time_us / 1e6
    return Empirical(
        "An MLP of width 1,024 with 4,096 hidden units does a forward and a backward pass on 256 "
        "tokens, in fp32. How many times as fast is it on 8 CPU cores, split by gloo, as on one? "
        "Take a core to do about 100 GFLOP/s, and gloo to be as in the last chapter.",
        RATIO,
        compute / (compute / 8 + talk),
        f"Guess 100 GFLOP/s for a core, and 100 µs and 1 GB/s for gloo. The six products take "
        f"{1000 * compute:.0f} ms, or {1000 * compute / 8:.0f} ms when split. The two all-reduces "
        f"of 1 MiB take {1000 * talk:.1f} ms. That makes "
        f"{show(compute / (compute / 8 + talk), RATIO)}.",
        "ranks",
        lambda record: speed_up_at(record, 4096),
    )


def saved_on_a_rank(draw: Draw) -> Derivable:
    tokens, ranks = draw(8192, 2048, 4096), draw(8, 4)
    one = tokens * 4096 * 2
    size = one * (4 + 12 / ranks)
    return Derivable(
        "For its backward pass, a GPT's layer keeps 16h numbers for each token. "
        "Tensor parallelism "
        f"splits all but the 4h at its norms. With h = 4,096, {tokens:,} tokens, 16 bits, {ranks} "
        "ranks and no sequence parallelism, how much does one rank keep?",
        BYTES,
        size,
        f"One h for every token is {show(one, BYTES)}. A rank keeps 4 + 12/{ranks} = "
        f"{4 + 12 / ranks:g} of those, or {show(size, BYTES)}. Sequence parallelism lets it "
        f"keep {16 / ranks:g}, or {show(one * 16 / ranks, BYTES)}.",
        mistakes=[(one * 16 / ranks, "That splits everything, but every rank has all of a norm.")],
    )
